"""The `serve` verb: the socket, the workers and the signals."""

import contextlib
import functools
import ipaddress
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from hedgerow.errors import HedgerowError, needs_extra
from hedgerow.storage import save
from hedgerow.threads import usable_cpus

TOKEN_VARIABLE = "HEDGEROW_TOKEN"

_SECONDS_TO_FINISH, _SECONDS_IDLE = 90, 75
_SECONDS_SILENT = 15  # after which a worker is replaced
_MOST_WORKERS = 256


def serve(
    model: Any,
    *,
    port: int = 8000,
    host: str = "127.0.0.1",
    workers: int = 1,
    on_ready: Callable[[str], None] = lambda address: None,
) -> None:
    """Answer requests until SIGTERM or Ctrl-C. A `port` of 0 takes any that is free.

    `model` is a model file, which is taken up again whenever it changes, a `Model` or a fitted
    estimator. `on_ready` is given the address.
    """
    with needs_extra("serve"):
        import uvicorn
        from uvicorn.supervisors import Multiprocess

        from hedgerow.server.app import create_app
    if not 1 <= workers <= _MOST_WORKERS:
        raise HedgerowError(f"--workers must be from 1 to {_MOST_WORKERS}.")
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    with (
        _ending_quietly(),
        _bound(host, port, token) as listener,
        tempfile.TemporaryDirectory(prefix="hedgerow-") as name,
    ):
        folder, is_file = Path(name), isinstance(model, str | os.PathLike)
        path = Path(model) if is_file else folder / "given"
        if not is_file:
            save(model, path)
        make = functools.partial(create_app, path, folder, token, max(1, usable_cpus() // workers))
        app: Any = make()  # before any worker starts, this checks the file and compiles kernels
        if workers > 1:
            app = make
        config = uvicorn.Config(
            app,
            factory=workers > 1,
            workers=workers,
            ws="none",
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_SECONDS_IDLE,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
            timeout_worker_healthcheck=_SECONDS_SILENT,
        )
        listener.listen(config.backlog)
        on_ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        if workers == 1:
            uvicorn.Server(config).run([listener])
            return
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = name
        try:
            Multiprocess(config, [listener]).run()
        finally:
            del os.environ["PROMETHEUS_MULTIPROC_DIR"]


@contextlib.contextmanager
def _bound(host: str, port: int, token: str | None) -> Iterator[socket.socket]:
    """It refuses connections until the model is warm."""
    if not 0 <= port <= 65535:
        raise HedgerowError("--port must be from 0 to 65535.")
    with contextlib.ExitStack() as stack:
        try:
            found = socket.getaddrinfo(
                host or None, port, 0, socket.SOCK_STREAM, 0, socket.AI_PASSIVE
            )
            family, kind, protocol, _, address = min(found, key=lambda own: own[0])
            if token is None and not ipaddress.ip_address(address[0]).is_loopback:
                raise HedgerowError(
                    f'Other machines could reach "{host}". Set {TOKEN_VARIABLE} to a long secret, '
                    "which each request must then carry."
                )
            listener = stack.enter_context(socket.socket(family, kind, protocol))
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
            listener.bind(address)
        except (OSError, UnicodeError) as error:
            raise HedgerowError(
                f"Cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}. "
                "Choose another --port or --host."
            ) from None
        yield listener


@contextlib.contextmanager
def _ending_quietly() -> Iterator[None]:
    """uvicorn finishes its requests, and then raises the signal again for these handlers."""
    with contextlib.ExitStack() as stack, contextlib.suppress(KeyboardInterrupt):
        if threading.current_thread() is threading.main_thread():
            usual = signal.signal(signal.SIGTERM, lambda *_: sys.exit())
            stack.callback(signal.signal, signal.SIGTERM, usual)
        yield
