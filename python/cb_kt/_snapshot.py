"""Detects that a later run has replaced a file."""

import hashlib
from pathlib import Path

from ._errors import CbError

# This covers a model's manifest, and a parquet file's footer with each column's size and range.
TAIL_BYTES = 1 << 18


class Snapshot:
    """A file's size and the hash of its end. A cached rerun changes its time, but not these."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._fingerprint = _fingerprint(file)

    def require_unchanged(self) -> None:
        if _fingerprint(self.file) != self._fingerprint:
            raise CbError(
                f"{self.file} has changed since these results were read. Run their experiment "
                "again, which is cached, with an `out` of its own"
            )


def _fingerprint(file: Path) -> tuple[int, bytes] | None:
    if not file.is_file():
        return None
    size = file.stat().st_size
    with file.open("rb") as stream:
        stream.seek(max(0, size - TAIL_BYTES))
        return size, hashlib.sha256(stream.read()).digest()
