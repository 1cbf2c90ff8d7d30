"""Writing files so that a crash or a slip loses nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from robofish_core.errors import UserError


def user_path(typed: str | os.PathLike[str]) -> Path:
    """A path as typed. Unlike with `Path.expanduser`, `~` before an unknown name is no error."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111


def refuse_existing(path: Path) -> None:
    if path.exists():
        raise UserError(f"{path}: already exists; move it or choose another name")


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
