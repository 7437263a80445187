"""Lets threads that each ask one short question share a batch."""

import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Generic, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_RECHECK_SECONDS = 0.05  # In case Ctrl-C stopped a thread before it left the queue, or woke the next.


class _Entry(Generic[Item, Outcome]):
    __slots__ = ("item", "key", "outcome", "wake")

    def __init__(self, key: Hashable, item: Item) -> None:
        self.key, self.item, self.wake = key, item, threading.Lock()
        self.outcome: Outcome | None = None
        self.wake.acquire()


class SharedBatches(Generic[Item, Outcome]):
    """One calling thread at a time leads: it does its own work together with that of the threads that are waiting.

    Threads that each ran their own question would spend longer passing the GIL around than the GPU spends on it.
    """

    def __init__(self) -> None:
        self._waiting: dict[_Entry[Item, Outcome], None] = {}  # In order of arrival.
        self._leader = threading.RLock()  # Unlike a Lock, only the thread that holds it can release it.

    def run(self, key: Hashable, item: Item, run_all: Callable[[list[Item]], list[Outcome]]) -> Outcome:
        """Items share a call of `run_all` if their keys are equal."""
        own: _Entry[Item, Outcome] = _Entry(key, item)
        try:
            while own.outcome is None:
                self._waiting[own] = None
                try:
                    if has_led := not self._ahead_of(own) and self._leader.acquire(blocking=False):
                        self._lead(own, run_all)
                finally:
                    try:  # noqa: SIM105  (Ctrl-C could land inside a context manager, before the release.)
                        self._leader.release()
                    except RuntimeError:
                        pass
                if not has_led and not own.wake.acquire(timeout=_RECHECK_SECONDS):
                    for each in self._ahead_of(own):  # Any whose thread still waits comes back.
                        self._waiting.pop(each, None)
                        _wake(each)
            return own.outcome
        finally:
            self._waiting.pop(own, None)
            if self._waiting:  # One at a time, since only one can have the GIL.
                _wake(next(iter(self._answered() or list(self._waiting)), None))

    def _ahead_of(self, own: _Entry[Item, Outcome]) -> list[_Entry[Item, Outcome]]:
        """Those that `own` lets go first. The oldest leads if its key is another, or a busy thread would starve it."""
        waiting = list(self._waiting)
        if waiting == [own]:
            return []
        return [each for each in waiting[:1] if each.key != own.key] + self._answered()

    def _answered(self) -> list[_Entry[Item, Outcome]]:
        """Those whose threads have yet to wake. The next batch waits for them, since they may bring more questions."""
        return [each for each in list(self._waiting) if each.outcome is not None]

    def _lead(self, own: _Entry[Item, Outcome], run_all: Callable[[list[Item]], list[Outcome]]) -> None:
        """If this raises, the others' work is still waiting, and one of them leads next."""
        batch = [each for each in list(self._waiting) if each.outcome is None and each.key == own.key]
        for each, outcome in zip(batch, run_all([each.item for each in batch]) if batch else (), strict=True):
            each.outcome = outcome


def _wake(entry: _Entry[Item, Outcome] | None) -> None:
    if entry and entry.wake.locked():
        with suppress(RuntimeError):  # Another thread has just woken it.
            entry.wake.release()
