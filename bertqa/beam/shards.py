"""A run writes its shards under a name of its own, and they replace an earlier run's only when all are there."""

import os
import re
import uuid

from apache_beam.io.filesystems import FileSystems

from bertqa.errors import InputError

SUFFIX = ".jsonl"

_NUMBERING = re.compile(rf"-\d+-of-\d+{re.escape(SUFFIX)}")


class Shards:
    def __init__(self, prefix: str) -> None:
        # Beam looks for what it wrote with this as a pattern, so the job would fail, but only at its very end.
        path = prefix if FileSystems.get_scheme(prefix) else os.path.abspath(prefix)
        if re.search(r"\[.+\]", path):
            raise InputError(f"Beam cannot write to {path}: it takes square brackets as a pattern. Use another path.")
        self.prefix, self.draft = prefix, f"{prefix}.draft{uuid.uuid4().hex[:8]}"

    def publish(self) -> None:
        endings = _endings(self.draft)  # Before deleting, since listing may fail.
        FileSystems.delete([self.prefix + ending for ending in _endings(self.prefix)])
        FileSystems.rename([self.draft + each for each in endings], [self.prefix + each for each in endings])

    def discard(self) -> None:
        FileSystems.delete([self.draft + ending for ending in _endings(self.draft)])


def _endings(prefix: str) -> list[str]:
    folder, name = FileSystems.split(prefix)
    (found,) = FileSystems.match([FileSystems.join(folder or ".", f"{name}-*{SUFFIX}")])
    endings = (FileSystems.split(each.path)[1].removeprefix(name) for each in found.metadata_list)
    return list(filter(_NUMBERING.fullmatch, endings))
