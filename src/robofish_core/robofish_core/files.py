"""Writing files so that a crash or a slip loses nothing."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from robofish_core.errors import UserError

_TAKEN = "already exists; move it or choose another name"


def user_path(typed: str | os.PathLike[str]) -> Path:
    """A path as typed. Unlike with `Path.expanduser`, `~` before an unknown name is no error."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111


def exists(path: Path) -> bool:
    """Unlike with `Path.exists`, text that can be no file's name is no error."""
    return os.path.exists(path)  # noqa: PTH110


def refuse_existing(path: Path) -> None:
    if path.exists():
        raise UserError(f"{path}: {_TAKEN}")


@contextmanager
def locked_folder(path: Path, work: str) -> Iterator[None]:
    """Make a folder if it is missing, and keep out a second process that does this `work`."""
    path.mkdir(parents=True, exist_ok=True)
    lock = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"{path}: another {work} is running in this folder") from None
        yield
    finally:
        os.close(lock)


@contextmanager
def claiming(path: Path) -> Iterator[Path]:
    """Like `replacing`, for a new file that takes long: no second job can choose its name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise UserError(f"{path}: {_TAKEN}") from None
    try:
        with replacing(path) as scratch:
            yield scratch
    except BaseException:
        path.unlink(missing_ok=True)
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path of the same suffix, which becomes `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.stem}.{os.getpid()}{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def read_limited(path: Path, limit: int) -> bytes:
    """Read a regular file of at most `limit` bytes."""
    try:
        if not path.is_file():
            raise UserError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    if len(data) > limit:
        raise UserError(f"{path}: larger than the limit of {limit / 2**20:g} MB")
    return data
