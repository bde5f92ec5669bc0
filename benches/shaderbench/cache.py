"""The folder that holds whatever is fetched, built or measured once."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "shader-bench"


def digest(*parts: bytes | str) -> str:
    return hashlib.sha256(b"\0".join(p.encode() if isinstance(p, str) else p for p in parts)).hexdigest()


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Keep other threads and processes out of one part of the cache."""
    (CACHE / "locks").mkdir(parents=True, exist_ok=True)
    with open(CACHE / "locks" / name, "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary directory from which files can be renamed into the cache."""
    (CACHE / "tmp").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE / "tmp") as path:
        yield Path(path)


def is_current(directory: Path, stamp: str) -> bool:
    """Whether `directory` was completed from the inputs that `stamp` stands for."""
    file = directory / ".stamp"
    return file.is_file() and file.read_text() == stamp
