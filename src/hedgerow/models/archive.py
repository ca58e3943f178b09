"""The model file's container: a zip of one JSON document and the arrays that it names.

An array is stored as an `.npy` file of bytes, with all its items' first bytes together, then
their second bytes, and so on. Like bytes compress far better side by side.
"""

import contextlib
import io
import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from hedgerow.errors import HedgerowError, MissingExtraError
from hedgerow.files import PathLike, whole_file

FORMAT_VERSION = 1
MAX_DOCUMENT_BYTES = 1 << 28
MAX_ARRAY_BYTES = 1 << 36

Document = dict[str, Any]

_DOCUMENT = "model.json"
_ARRAY_KEY = "$array"
_ARRAY_KINDS = "biufMmUS"  # nothing that holds Python objects
_BEST_DEFLATION = 1032
# All that zipfile, json and NumPy raise on bad bytes, and our readers on a bad document.
_DAMAGE = (
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def require(condition: object, what: str) -> None:
    """Stop reading a model file unless the condition holds."""
    if not condition:
        raise ValueError(what)


def checked(array: Any, kinds: str, *shape: int | None) -> NDArray[Any]:
    """A stored array, once it is of one of NumPy's `kinds` and has this shape (None for any)."""
    require(
        isinstance(array, np.ndarray) and array.dtype.kind in kinds, "an array has the wrong type"
    )
    sizes = zip(array.shape, shape, strict=False)
    fits = array.ndim == len(shape) and all(wanted in (size, None) for size, wanted in sizes)
    require(fits, "an array has the wrong size")
    return np.asarray(array)


def whole(number: Any, least: int, most: float) -> int:
    require(type(number) is int and least <= number <= most, "a count is out of range")
    return int(number)


def write_archive(path: PathLike, document: Document) -> None:
    """Write a document whose leaves may be arrays. Equal documents give equal files."""
    arrays: list[NDArray[Any]] = []

    def set_aside(array: Any) -> Any:
        if isinstance(array, np.generic):
            return array.item()
        if not isinstance(array, np.ndarray) or array.dtype.kind not in _ARRAY_KINDS:
            raise HedgerowError(f"A model file cannot hold a value of type {type(array).__name__}.")
        arrays.append(np.ascontiguousarray(array, array.dtype.newbyteorder("<")))
        name = f"{len(arrays) - 1}.npy"
        return {_ARRAY_KEY: name, "dtype": arrays[-1].dtype.str, "shape": array.shape}

    stamped = {"format": "hedgerow", "version": FORMAT_VERSION, **document}
    text = json.dumps(stamped, default=set_aside)
    with whole_file(path) as file, zipfile.ZipFile(file, "w") as archive:

        def add(name: str, content: bytes | memoryview) -> None:
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=2)

        add(_DOCUMENT, text.encode())
        for number, array in enumerate(arrays):
            planes = array.reshape(-1).view(np.uint8).reshape(-1, array.itemsize).T
            content = io.BytesIO()
            np.save(content, np.ascontiguousarray(planes))
            add(f"{number}.npy", content.getbuffer())


@contextlib.contextmanager
def open_archive(path: PathLike) -> Iterator[Document]:
    """The stored document. Any fault in it, or in the block that reads it, becomes one error."""
    try:
        file = open(path, "rb")  # noqa: SIM115, PTH123
    except OSError as error:
        raise HedgerowError(f"Cannot open {path}: {error.strerror}. Check the path.") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            file_bytes = file.seek(0, io.SEEK_END)
            stated = sum(member.file_size for member in archive.infolist())
            require(stated <= min(_BEST_DEFLATION * file_bytes, MAX_ARRAY_BYTES), "it is too large")
            text = _read_member(archive, _DOCUMENT, MAX_DOCUMENT_BYTES)
            _check_version(path, json.loads(text))
            unread = set(archive.namelist())

            def restore(entry: Document) -> Any:
                if _ARRAY_KEY not in entry:
                    return entry
                unread.remove(entry[_ARRAY_KEY])  # so that one array cannot be multiplied
                return _read_array(archive, entry)

            yield json.loads(text, object_hook=restore)
    except (SoundFileError, MissingExtraError):
        raise
    except _DAMAGE as error:
        raise HedgerowError(
            f"{path} is damaged, or is not a hedgerow model ({error}). Copy or train it again."
        ) from error


class SoundFileError(HedgerowError):
    """The file is not damaged, though it cannot be used."""


def _check_version(path: PathLike, document: Document) -> None:
    require(document["format"] == "hedgerow", "it has another format")
    version = whole(document["version"], 1, math.inf)
    if version > FORMAT_VERSION:
        raise SoundFileError(
            f"{path} was saved by a newer hedgerow, in format version {version}. "
            f"This one reads up to version {FORMAT_VERSION}: upgrade hedgerow."
        )


def _read_member(archive: zipfile.ZipFile, name: str, most_bytes: int) -> bytes:
    member = archive.getinfo(name)
    require(member.file_size <= most_bytes, f"{name} is too large")
    require(
        member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "unknown compression"
    )
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)  # reading to the end checks the CRC


def _read_array(archive: zipfile.ZipFile, entry: Document) -> NDArray[Any]:
    dtype = np.dtype(str(entry["dtype"]))
    require(dtype.kind in _ARRAY_KINDS and dtype.str[0] in "<|", "an array has the wrong type")
    shape = tuple(whole(size, 0, MAX_ARRAY_BYTES) for size in entry["shape"])
    n_items = math.prod(shape)
    content = _read_member(archive, entry[_ARRAY_KEY], n_items * dtype.itemsize + 4096)
    header = io.BytesIO(content)
    require(npy.read_magic(header) == (1, 0), "an array has another format")
    expected = ((dtype.itemsize, n_items), False, np.dtype(np.uint8))
    require(npy.read_array_header_1_0(header) == expected, "an array has the wrong size")
    planes = np.frombuffer(content, np.uint8, offset=header.tell()).reshape(expected[0])
    return planes.T.copy().view(dtype).reshape(shape)
