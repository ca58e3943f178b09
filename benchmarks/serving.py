"""The server: its speed beside FastAPI around the peers, and a long run with faults."""

import asyncio
import collections
import contextlib
import itertools
import json
import re
import socket
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import hedgerow
import peer_servers
from commands import COMMAND
from datasets import load
from hedgerow.errors import Notice
from measuring import print_header, print_row

SETS = ("adult", "ames", "titanic", "flights")
CLIENTS, SECONDS = (1, 32), 3


def trained(split, **options):
    with warnings.catch_warnings(action="ignore", category=Notice):
        return hedgerow.train(split.frame_train.with_columns(y=split.y_train), "y", **options)


@contextlib.contextmanager
def running(*command):
    """The command is given a free port as its last word."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    process = subprocess.Popen([*command, str(port)], stderr=subprocess.DEVNULL)
    try:
        while process.poll() is None:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        yield port, process.pid
    finally:
        process.terminate()
        process.wait()


def request(rows):
    body = json.dumps({"rows": rows}).encode()
    head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return head + b"Content-Length: %d\r\n\r\n" % len(body) + body


def _send(port, n_clients, requests, on_reply):
    """Each client keeps one connection, and waits for each reply. `requests` yields key, bytes."""

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for key, request in requests:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            on_reply(key, int(head[9:12]), body)
        writer.close()

    async def clients():
        await asyncio.gather(*(client() for _ in range(n_clients)))

    asyncio.run(clients())


def rate(port, n_clients, requests):
    statuses, start = [], time.perf_counter()
    in_time = itertools.takewhile(
        lambda _: time.perf_counter() < start + SECONDS, enumerate(itertools.cycle(requests))
    )
    _send(port, n_clients, in_time, lambda key, status, body: statuses.append(status))
    assert set(statuses) == {200}
    return len(statuses) / (time.perf_counter() - start)


def speed(data, names, n_rounds):
    columns = ("Set", "Clients", "hedgerow", *peer_servers.PEERS, "Ratios")
    print_header("One-row requests a second, one worker", *columns)
    for name in names or (*SETS, "california_housing", "spambase"):
        split = load(data, name)
        requests = [request([own]) for own in split.frame_test[:2000].to_dicts()]
        with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
            trained(split, out=(path := Path(folder, "ours")))
            commands = [(COMMAND, "serve", path, "--port")]
            for peer in peer_servers.PEERS:
                peer_servers.save(peer, split, path := Path(folder, peer))
                commands.append((sys.executable, peer_servers.__file__, path))
            ports = [stack.enter_context(running(*own))[0] for own in commands]
            for n_clients in CLIENTS:
                rounds = [
                    [rate(own, n_clients, requests) for own in ports] for _ in range(n_rounds)
                ]
                ours, *theirs = rates = np.median(rounds, axis=0)
                ratios = ", ".join(f"{ours / own:.1f}" for own in theirs)
                print_row(name, n_clients, *(f"{own:,.0f}" for own in rates), ratios)


def long_run(data, n_requests=100_000):
    split = load(data, "adult")
    frame, models = split.frame_test, [trained(split), trained(split, effort="quick")]
    expected, rows = [own.predict_proba(frame) for own in models], frame.to_dicts()
    faults = ({"age": "old"}, {"age": [1]}, {"workclass": {}})
    names, counts, memory = {}, collections.Counter(), []

    def requests():
        for number in range(n_requests):
            if number == n_requests // 2:
                models[1].save(path)
            if number % (n_requests // 10) == n_requests // 20:
                status = Path(f"/proc/{pid}/status").read_text()
                memory.append(int(re.search(r"VmRSS:\s+(\d+)", status)[1]) // 1000)
            row, is_bad = number % len(rows), number % 10 == 0
            yield (row, is_bad), request([rows[row] | (faults[number % 3] if is_bad else {})])

    def check(key, status, body):
        (row, is_bad), reply = key, json.loads(body)
        if status != 200:
            counts["refused" if is_bad and status == 422 else "failed"] += 1
            return
        turn = names.setdefault(reply["model"], len(names))
        is_right = np.allclose(reply["probabilities"], expected[turn][row], rtol=1e-9, atol=0)
        counts[turn if is_right and not is_bad else "wrong"] += 1

    with tempfile.TemporaryDirectory() as folder:
        models[0].save(path := Path(folder, "model"))
        with running(COMMAND, "serve", path, "--port") as (port, pid):
            _send(port, 32, requests(), check)
    columns = ("First model", "Second model", "Refused", "Failed", "Wrong", "MB, at ten times")
    print_header(f"{n_requests:,} requests from 32 clients", *columns)
    print_row(*(counts[own] for own in (0, 1, "refused", "failed", "wrong")), memory)
