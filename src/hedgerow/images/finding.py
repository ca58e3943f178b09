"""Telling pictures from a table, with no library loaded."""

import itertools
import os
from pathlib import Path
from typing import Any

SUFFIXES = (
    *(".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".ppm", ".pgm"),
)
_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")


def visible(folder: Path) -> list[Path]:
    return sorted(
        own
        for own in folder.iterdir()
        if own.name[0] != "." and own.name.lower() not in _SYSTEM_FILES
    )


def are_pictures(data: Any) -> bool:
    """A folder of Parquet parts is a table."""
    if not isinstance(data, str | os.PathLike):
        return False
    if not os.path.isdir(data):  # noqa: PTH112  (never raises)
        return Path(data).suffix.lower() in (".npz", *SUFFIXES)
    names = (name for _, _, files in os.walk(str(data), followlinks=True) for name in files)
    suffixes = {Path(own).suffix.lower() for own in itertools.islice(names, 2000)}
    return not suffixes.isdisjoint(SUFFIXES) and ".parquet" not in suffixes
