"""Atomic writing: a file is replaced whole or not at all."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

FilePath = str | os.PathLike[str]


@contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """A binary file that takes the place of ``path`` only if the block ends without an error."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder; create it first", str(Path(path).parent))
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, "That is a folder; name a file", str(path))
    draft = target.with_name(f".{os.urandom(16).hex()}.part")
    try:
        with draft.open("xb") as file:
            yield file
        if target.exists():
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
