"""How much one document may hold."""

from bertqa.errors import InputError

MAX_CHARACTERS = 50_000_000
MAX_FILE_BYTES = 256 * 2**20


def check_characters(count: int) -> None:
    if count > MAX_CHARACTERS:
        raise InputError(f"The text is past the limit of {MAX_CHARACTERS:,} characters for one document. Split it.")


def check_bytes(count: int, what: str = "The file") -> None:
    if count > MAX_FILE_BYTES:
        raise InputError(f"{what} is past the limit of {MAX_FILE_BYTES >> 20} MiB. Split it.")
