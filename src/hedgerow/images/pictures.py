"""Pictures from a folder or an .npz file, brought to one size and kept on disk."""

import contextlib
import math
import os
import re
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from hedgerow.engine.arrays import Pixels
from hedgerow.errors import HedgerowError, counted, listed, notify
from hedgerow.images.finding import SUFFIXES, visible
from hedgerow.tables.values import level_text
from hedgerow.threads import in_order, thread_count

MOST_PIXELS, MOST_ARRAY_BYTES = 80_000_000, 8_000_000_000


_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_GREY = ("1", "L", "LA", "I", "I;16", "I;16B", "I;16L", "F")
_TRAINING = re.compile(r"(?i)(^|[\W_])train(ing)?($|[\W_])")
_TESTING = re.compile(r"(?i)(^|[\W_])(test(ing)?|val(id(ation)?)?)($|[\W_])")
_KEYS = {"x": "y", "images": "labels", "data": "target", "arr_0": "arr_1"}
_UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)


class Frame(NamedTuple):
    """What a net takes. A picture of another shape is stretched to the square."""

    side: int
    n_channels: int


class Loaded(NamedTuple):
    names: list[str]
    labels: list[str | None]
    pixels: Pixels  # by picture, channel, row and column


@dataclass(frozen=True, eq=False)
class Pictures:
    source: str
    names: Sequence[str]
    labels: Sequence[str | None]
    open: Callable[[int], Image.Image]

    def usual_frame(self, longest: int) -> Frame:
        sides, has_colour = [], False
        for at in range(0, len(self.names), 1 + len(self.names) // 300):
            with contextlib.suppress(*_UNREADABLE), _quietly(), self.open(at) as image:
                sides.append(math.sqrt(image.width * image.height))
                has_colour |= image.mode not in _GREY
        side = np.clip(round(np.median(sides or [longest])), 8, longest)
        return Frame(int(side), 3 if has_colour else 1)

    def load(self, frame: Frame, jobs: int | None, on_progress: Callable[[str], None]) -> Loaded:
        """Into a temporary file, which the system pages in and out. Bad files are listed."""
        with tempfile.TemporaryFile() as file, _quietly():
            kept, faults, places = [], [], range(len(self.names))
            found = in_order(lambda at: self._pixels(at, frame), places, thread_count(jobs))
            for at, own in enumerate(found):
                if isinstance(own, str):
                    faults.append(f"{self.names[at]} ({own})")
                else:
                    file.write(own)
                    kept.append(at)
                on_progress(f"reading picture {at + 1:,} of {len(places):,}")
            file.flush()
            shape = len(kept), frame.n_channels, frame.side, frame.side
            pixels = np.memmap(file, np.uint8, "r", shape=shape) if kept else None
        if faults:
            notify(
                f"Skipped {counted(len(faults), 'file')} of {self.source}: {listed(faults, 20)}."
            )
        if pixels is None:
            raise HedgerowError(f"There is no picture in {self.source} that can be read. Add some.")
        return Loaded([self.names[at] for at in kept], [self.labels[at] for at in kept], pixels)

    def _pixels(self, at: int, frame: Frame) -> bytes | str:
        """Or why not."""
        try:
            with self.open(at) as image:
                if image.width * image.height > MOST_PIXELS:
                    raise Image.DecompressionBombError
                image.draft(None, (2 * frame.side, 2 * frame.side))
                plain = _plain(ImageOps.exif_transpose(image)).convert(
                    "L" if frame.n_channels == 1 else "RGB"
                )
                cells = np.asarray(plain.resize((frame.side, frame.side), Image.Resampling.BICUBIC))
        except Image.DecompressionBombError:
            return f"over the limit of {MOST_PIXELS:,} pixels"
        except _UNREADABLE:
            return "unreadable" if Path(self.names[at]).suffix.lower() in SUFFIXES else "no picture"
        return np.atleast_3d(cells).transpose(2, 0, 1).tobytes()


def _quietly() -> Any:
    return warnings.catch_warnings(action="ignore")


def _plain(image: Image.Image) -> Image.Image:
    """With 8 bits, and white behind whatever is transparent."""
    if image.mode[0] in "IF":
        return Image.fromarray(_as_bytes(np.asarray(image), is_deep=image.mode != "F"))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image


def _as_bytes(cells: NDArray[Any], is_deep: bool = False) -> Pixels:
    """Shares, bytes and 16-bit values are told apart by the largest."""
    if cells.dtype == np.uint8:
        return cells
    low, high = np.nanmin(cells), np.nanmax(cells)
    # Resampling overshoots a little, so each range has some slack.
    top = 65535 if is_deep or high > 320 else 255 if high > 1.3 else 1
    bottom = -1 if top == 1 and low < -0.3 else 0
    if not bottom - 0.3 * min(top, 255) * (high > 10 or top == 1) <= low <= high < 1.3 * top:
        raise HedgerowError("Pixels must be 0 to 255, 0 to 65535, 0 to 1 or -1 to 1. Scale them.")
    scaled = np.nan_to_num((cells.astype(np.float32) - bottom) * (255 / (top - bottom)))
    return np.asarray(scaled.round().clip(0, 255), np.uint8)


def find_pictures(data: Any) -> tuple[Pictures, Pictures | None]:
    """And those for testing, where the folder or file sets some apart."""
    path = Path(data)
    if path.suffix.lower() == ".npz":
        return _of_arrays(path)
    if not path.exists():
        raise HedgerowError(f"Cannot open {path}: there is no such folder. Check the path.")
    if not path.is_dir():
        return Pictures(str(path), [path.name], [None], lambda _: _open(path)), None
    inner = [own for own in visible(path) if own.is_dir()]
    training, testing = (
        [own for own in inner if kind.search(own.name)] for kind in (_TRAINING, _TESTING)
    )
    has_classes = training and any(own.is_dir() for own in visible(training[0]))
    if len(training) == 1 and testing and has_classes:
        if others := [own.name for own in inner if own not in (training[0], testing[0])]:
            notify(f"Left out {listed(others)}, beside the folders for training and testing.")
        return _of_folder(training[0]), _of_folder(testing[0])
    return _of_folder(path), None


def _open(path: Path) -> Image.Image:
    Image.init()
    return Image.open(path, formats=[own for own in _FORMATS if own in Image.OPEN])


def _of_folder(folder: Path) -> Pictures:
    """A picture's class is the subfolder that it is in, however deep."""
    paths = list(_files(folder, set()))
    inside = [own.relative_to(folder) for own in paths]
    names = [os.fsencode(own.as_posix()).decode(errors="replace") for own in inside]
    labels = [own.partition("/")[0] if "/" in own else None for own in names]
    return Pictures(str(folder), names, labels, lambda at: _open(paths[at]))


def _files(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) not in seen:  # a link may lead in a circle
        seen.add(real)
        for own in visible(folder):
            yield from _files(own, seen) if own.is_dir() else [own] * own.is_file()


def _of_arrays(path: Path) -> tuple[Pictures, Pictures | None]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(own.file_size for own in archive.infolist()) > MOST_ARRAY_BYTES:
                raise ValueError(f"it unpacks to over {MOST_ARRAY_BYTES:,} bytes, the limit")
        with np.load(path) as file:
            arrays = {name.lower(): np.asarray(own) for name, own in file.items()}
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise HedgerowError(
            f"Cannot read {path}: {error}. Save plain arrays with numpy.savez."
        ) from error

    def part(*forms: str) -> Pictures | None:
        pairs = ((form.format(x), form.format(y)) for form in forms for x, y in _KEYS.items())
        found = next((own for own in pairs if own[0] in arrays), None)
        return found and _of_array(f"{found[0]} of {path}", arrays[found[0]], arrays.get(found[1]))

    training, testing = part("{}_train", "train_{}", "{}"), part("{}_test", "test_{}")
    if (main := training or testing) is None:
        raise HedgerowError(
            f"{path} has {listed(arrays)}. Name its arrays x and y, or x_train and y_train."
        )
    return main, testing if training else None


def _of_array(source: str, cells: NDArray[Any], labels: NDArray[Any] | None) -> Pictures:
    if cells.ndim == 2 and (side := math.isqrt(cells.shape[1])) ** 2 == cells.shape[1]:
        cells = cells.reshape(-1, side, side)
    if cells.ndim == 4 and cells.shape[1] in (1, 3) and cells.shape[3] > 4:
        cells = cells.transpose(0, 2, 3, 1)
    cells = cells[..., 0] if cells.ndim == 4 and cells.shape[3] == 1 else cells
    is_shaped = cells.ndim == 3 or (cells.ndim == 4 and cells.shape[3] in (3, 4))
    if not (is_shaped and cells.size and cells.dtype.kind in "buif"):
        raise HedgerowError(
            f"{source} has the shape {cells.shape}, and needs pictures by height and width."
        )
    if labels is not None and labels.ndim == 2:
        labels = labels[:, 0] if labels.shape[1] == 1 else labels.argmax(axis=1)
    if labels is not None and labels.shape != cells.shape[:1]:
        raise HedgerowError(
            f"{source} has {len(cells):,} pictures, and labels of shape {labels.shape}."
        )
    cells, names = _as_bytes(cells), list(map(str, range(len(cells))))
    labels = labels.astype(str) if labels is not None and labels.dtype.kind == "S" else labels
    texts = [None] * len(cells) if labels is None else list(map(level_text, labels))
    return Pictures(source, names, texts, lambda at: Image.fromarray(cells[at]))
