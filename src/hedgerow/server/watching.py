"""The model that is being served, and taking up a new file in its place."""

import contextlib
import hashlib
import logging
import shutil
import tempfile
from pathlib import Path

from hedgerow.errors import HedgerowError, printable
from hedgerow.storage import open_model
from hedgerow.workflow.answering import Answerer

log = logging.getLogger("uvicorn.error")

_NAME_LENGTH = 12


class Watcher:
    """`folder` keeps the last good file, for a worker that starts while a bad one is in place."""

    def __init__(self, path: Path, folder: Path, jobs: int) -> None:
        self._path, self._kept, self._jobs = path, folder / "last good", jobs
        self.problem: str | None = None
        self._stamp = self._read_stamp()
        try:
            self.current = self._load(path)
        except HedgerowError as error:
            if not self._kept.exists():
                raise
            self.current, self.problem = self._load(self._kept), str(error)

    def look(self) -> str | None:
        """If the file has changed, "loaded" or "refused"."""
        if (stamp := self._read_stamp()) == self._stamp:
            return None
        self._stamp = stamp
        try:
            self.current, self.problem = self._load(self._path), None
        except Exception as error:  # whatever it is, the old model still works
            self.problem = str(error) or type(error).__name__
            log.warning("Still serving model %s. %s", self.current.name, printable(self.problem))
            return "refused"
        log.warning("Now serving model %s.", self.current.name)
        return "loaded"

    def _read_stamp(self) -> tuple[int, ...] | None:
        with contextlib.suppress(OSError):
            found = self._path.stat()
            return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
        return None

    def _load(self, path: Path) -> Answerer:
        """From a copy, so that the name and the model are of the same bytes."""
        with tempfile.TemporaryDirectory(dir=self._kept.parent) as folder:
            copy = Path(folder, "model")
            try:
                shutil.copyfile(path, copy)
                pipeline, model = open_model(copy)
            except OSError as error:
                cause = error.strerror or error
                raise HedgerowError(f"Cannot open {path}: {cause}. Check the path.") from None
            except HedgerowError as error:
                raise HedgerowError(str(error).replace(str(copy), str(path))) from None
            with copy.open("rb") as file:
                name = hashlib.file_digest(file, "sha256").hexdigest()[:_NAME_LENGTH]
            answerer = Answerer(pipeline, model, name, self._jobs)
            answerer.warm()
            copy.replace(self._kept)
        return answerer
