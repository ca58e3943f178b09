"""A real server on 127.0.0.1, in a process of its own."""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import httpx
import polars as pl

from hedgerow.tables.values import level_text


class Server(NamedTuple):
    process: subprocess.Popen
    client: httpx.Client
    log: Path

    @property
    def port(self):
        return self.client.base_url.port

    def predict(self, rows, route="/predict", **options):
        return self.client.post(route, content=json.dumps({"rows": rows, **options}, default=str))


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@contextlib.contextmanager
def served(model, *options, **environment):
    command = [sys.executable, "-m", "hedgerow", "serve", model, "--port", "0", *options]
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as file:
        process = subprocess.Popen(command, stdout=file, stderr=file, env=os.environ | environment)

        def address():
            assert process.poll() is None, log.read_text()
            return re.search(r"(http://\S+)\. ", log.read_text())

        try:
            url = eventually(address)[1]
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                client.get("/health").raise_for_status()
                yield Server(process, client, log)
        finally:
            process.terminate()
            process.wait(120)


def as_frame(reply):
    """With the columns that predict adds."""
    columns = {"prediction": reply["predictions"]}
    for at, label in enumerate(reply.get("classes", ())):
        columns[f"probability_{level_text(label)}"] = [own[at] for own in reply["probabilities"]]
    return pl.DataFrame(columns)
