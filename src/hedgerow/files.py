"""Writing a file whole or not at all."""

import contextlib
import os
import re
import secrets
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from hedgerow.errors import HedgerowError

PathLike = str | os.PathLike[str]

MARK, _PART = "_hedgerow", re.compile(r"part-\d+\.parquet")


@contextlib.contextmanager
def whole_file(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete and on disk."""
    check_writable(path)
    final = Path(path).resolve()
    draft = _draft_beside(final)
    try:
        with draft.open("xb") as file:
            if final.exists():
                shutil.copymode(final, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(final)
    except OSError as error:
        raise HedgerowError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def whole_folder(path: PathLike) -> Iterator[Path]:
    """A folder for parts, which takes the place of `path` only once they are all there."""
    check_replaceable(path)
    final = Path(path).resolve()
    draft, earlier = _draft_beside(final), _draft_beside(final)
    try:
        draft.mkdir()
        (draft / MARK).touch()
        yield draft
        for unfinished in draft.glob(".*"):  # by a writer that was killed
            unfinished.unlink()
        if final.exists():
            shutil.copymode(final, draft)
            final.rename(earlier)
        draft.rename(final)
    except OSError as error:
        raise HedgerowError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if earlier.exists() and not final.exists():
            earlier.rename(final)
        for own in (draft, earlier):
            shutil.rmtree(own, ignore_errors=True)


def _draft_beside(final: Path) -> Path:
    return final.with_name(f".hedgerow-{secrets.token_hex(6)}.part")


def check_replaceable(path: PathLike, *inputs: object) -> None:
    """Only an empty folder is, or one that holds nothing but what `whole_folder` left there."""
    folder = Path(path).resolve()
    for source in inputs:
        if isinstance(source, str | os.PathLike) and folder.is_relative_to(Path(source).resolve()):
            raise HedgerowError(f"{path} is the input, or is inside it. Choose another folder.")
    if not folder.exists():
        check_writable(path)
        return
    names = {own.name for own in folder.iterdir()} if folder.is_dir() else {folder.name}
    if names and not (MARK in names and all(map(_PART.fullmatch, names - {MARK}))):
        raise HedgerowError(
            f"{path} exists, and is not just an earlier folder of predictions. Name a new folder."
        )


def check_writable(path: PathLike, *inputs: object) -> None:
    """Refuse, before any work is done, an output that cannot or must not be written."""
    output = Path(path)
    if not os.path.isdir(output.parent):  # noqa: PTH112  (never raises)
        raise HedgerowError(
            f"Cannot write {path}: there is no folder {output.parent}. Create it first."
        )
    if not os.path.exists(output):  # noqa: PTH110
        return
    if not output.is_file():
        raise HedgerowError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    for source in inputs:
        if (
            isinstance(source, str | os.PathLike)
            and os.path.exists(source)  # noqa: PTH110
            and output.samefile(source)
        ):
            raise HedgerowError(
                f"{path} is an input, and would be overwritten. Choose another name."
            )


def check_outputs(paths: Sequence[PathLike | None], *inputs: object) -> None:
    named = [Path(path) for path in paths if path is not None]
    for path in named:
        check_writable(path, *inputs)
    if len({path.resolve() for path in named}) < len(named):
        raise HedgerowError(f"Two outputs are both named {named[0]}. Rename one.")


def write_page(path: PathLike, page: str) -> None:
    with whole_file(path) as file:
        file.write(page.encode(errors="backslashreplace"))
