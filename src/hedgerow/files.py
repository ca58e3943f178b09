"""Writing a file whole or not at all."""

import contextlib
import ctypes
import os
import platform
import re
import secrets
import shutil
import sys
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from hedgerow.errors import HedgerowError

PathLike = str | os.PathLike[str]

MARK, _PART = "_hedgerow", re.compile(r"part-\d+\.parquet")

_NEVER_PARTS = (".hedgerow", ".html", ".csv", ".tsv", ".jsonl", ".xlsx")  # of a folder that is read
_DRAFT = ".hedgerow-{}.part"
_DESCRIPTORS = Path("/proc/self/fd")
_RENAME_EXCHANGE = 2
_MOST_SWEEPS = 5


@contextlib.contextmanager
def whole_file(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete and on disk."""
    check_writable(path)
    final = Path(path).resolve()
    draft = _draft_beside(final)
    try:
        nameless = _open_nameless(final.parent)
        with nameless or draft.open("xb") as file:
            handle = _DESCRIPTORS / str(file.fileno()) if nameless else draft
            if final.exists():
                shutil.copymode(final, handle)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless:
                _link(handle, final, draft)
        if draft.exists():
            draft.replace(final)
        _sync_folder(final.parent)
    except OSError as error:
        raise _cannot_write(path, error) from error
    finally:
        with contextlib.suppress(OSError):  # a read-only disk refuses even where there is none
            draft.unlink()


def _open_nameless(folder: Path) -> BinaryIO | None:
    """A file that vanishes with a killed process, where the system has such a thing."""
    if hasattr(os, "O_TMPFILE") and _DESCRIPTORS.is_dir():
        with contextlib.suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def _link(handle: Path, final: Path, draft: Path) -> None:
    """A link cannot replace a file, so where there is one it takes the draft's name."""
    # Given a descriptor, which a whole path then ignores, Python follows the handle to its file.
    try:
        os.link(handle, final, src_dir_fd=int(handle.name))
    except FileExistsError:
        os.link(handle, draft, src_dir_fd=int(handle.name))


def _sync_folder(folder: Path) -> None:
    """So that a new name outlasts a power cut. Not every system can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def whole_folder(path: PathLike) -> Iterator[Path]:
    """A folder for parts, which takes the place of `path` only once they are all there."""
    check_replaceable(path)
    final = Path(path).resolve()
    with draft_folder(path) as draft:
        (draft / MARK).touch()
        yield draft
        for unfinished in draft.glob(".*"):  # by a writer that was killed
            unfinished.unlink()
        if not final.exists():
            draft.rename(final)
        else:
            shutil.copymode(final, draft)
            if not _exchange(draft, final):
                _exchange_in_steps(draft, final)


@contextlib.contextmanager
def draft_folder(path: PathLike) -> Iterator[Path]:
    """A new folder beside `path`, which is removed afterwards unless it has been renamed.

    A folder cannot be nameless, so a kill leaves it. The next run for the same path clears it.
    """
    final = Path(path).resolve()
    # Another machine's drafts are left alone, since its locks may not be seen from here.
    tag = f"{zlib.crc32(os.fsencode(f'{platform.node()}/{final.name}')):08x}-"
    draft = _draft_beside(final, tag)
    try:
        for other in final.parent.glob(_DRAFT.format(f"{tag}*")):
            with _locked(other) as is_abandoned:
                if is_abandoned:
                    shutil.rmtree(other, ignore_errors=True)
        draft.mkdir()
        with _locked(draft):
            yield draft
        _sync_folder(final.parent)
    except OSError as error:
        raise _cannot_write(path, error) from error
    finally:
        for _ in range(_MOST_SWEEPS):  # a cancelled writer may add its part during one
            shutil.rmtree(draft, ignore_errors=True)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Whether the lock was free, and is now held. It ends with the process, however that ends."""
    with contextlib.ExitStack() as stack:
        is_held = False
        with contextlib.suppress(OSError, ImportError):  # not every system has locks
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_held = True
        yield is_held


def _exchange_in_steps(draft: Path, final: Path) -> None:
    """Meanwhile the earlier folder has a name that no run clears: it may be the only copy."""
    earlier = _draft_beside(final)
    try:
        final.rename(earlier)
        draft.rename(final)
    finally:
        if earlier.exists():
            earlier.rename(draft if final.exists() else final)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two whole paths in one step, if the system can. Python has no call for it."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return rename is not None and rename(-1, bytes(one), -1, bytes(other), _RENAME_EXCHANGE) == 0


def _cannot_write(path: PathLike, error: OSError) -> HedgerowError:
    return HedgerowError(f"Cannot write {path}: {error.strerror or error}.")


def _draft_beside(final: Path, tag: str = "") -> Path:
    return final.with_name(_DRAFT.format(tag + secrets.token_hex(6)))


def check_replaceable(path: PathLike, *inputs: object) -> None:
    """Only an empty folder is, or one that holds nothing but what `whole_folder` left there."""
    folder = Path(path).resolve()
    for source in inputs:
        if isinstance(source, str | os.PathLike) and _is_inside(folder, source):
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
    if os.path.exists(output) and not output.is_file():  # noqa: PTH110
        raise HedgerowError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    for source in inputs:
        if not isinstance(source, str | os.PathLike):
            continue
        if _is_same_file(output, source):
            raise HedgerowError(
                f"{path} is an input, and would be overwritten. Choose another name."
            )
        if _would_be_a_part(output, source):
            raise HedgerowError(
                f"{path} is inside the input folder, and would be taken for a part of it. Choose "
                "another place."
            )


def _is_same_file(output: Path, source: PathLike) -> bool:
    try:
        return os.path.samefile(output, 0 if source == "-" else source)  # noqa: PTH121
    except (OSError, ValueError):
        return False


def _would_be_a_part(output: Path, source: PathLike) -> bool:
    """By its own name or, if it is a link, by its target."""
    return (
        os.path.isdir(source)  # noqa: PTH112
        and output.suffix.lower() not in _NEVER_PARTS
        and (_is_inside(output.parent, source) or _is_inside(output, source))
    )


def _is_inside(path: Path, folder: PathLike) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def check_outputs(paths: Sequence[PathLike | None], *inputs: object) -> None:
    named = [Path(path) for path in paths if path is not None]
    for path in named:
        check_writable(path, *inputs)
    if len({path.resolve() for path in named}) < len(named):
        raise HedgerowError(f"Two outputs are both named {named[0]}. Rename one.")


def write_page(path: PathLike, page: str) -> None:
    with whole_file(path) as file:
        file.write(page.encode(errors="backslashreplace"))
