"""Starting and stopping: the socket, and one Uvicorn process or several."""

import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import Any

from whyfit.core.errors import InputError
from whyfit.serving.live import Source
from whyfit.serving.log import open_log
from whyfit.serving.settings import Settings

_UVICORN: dict[str, Any] = {
    "log_level": "error",
    "access_log": False,
    "server_header": False,
    "proxy_headers": False,
    "ws": "none",
    "lifespan": "on",
    "interface": "asgi3",
    "timeout_graceful_shutdown": 10,
    "timeout_worker_healthcheck": 30,  # a worker that compiles kernels is slow to answer
}


def serve(settings: Settings, announce: Callable[[str, str], None]) -> None:
    """Until Ctrl-C or SIGTERM. `announce` gets the address and the model's version once requests are accepted."""
    if not all(map(find_spec, ["fastapi", "uvicorn", "prometheus_client"])):
        raise InputError("whyfit serve needs an extra: pip install 'whyfit[serve]'")
    from uvicorn import Config, Server
    from uvicorn.supervisors import Multiprocess

    with ExitStack() as stack, suppress(KeyboardInterrupt):
        usual = signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # Uvicorn raises it again after the last answer
        stack.callback(signal.signal, signal.SIGTERM, usual)
        listener = stack.enter_context(_listen(settings.host, settings.port))
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        address = f"http://{host}:{listener.getsockname()[1]}"
        if settings.workers == 1:
            worker = _worker(settings)
            announce(address, worker.app.version)
            Server(Config(worker, workers=1, **_UVICORN)).run([listener])
            return
        version = Source(settings.model).first().version  # what is wrong is said here, once
        if settings.log:
            stack.callback(open_log(settings.log).close)
        try:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(TemporaryDirectory(prefix="whyfit-"))
        except OSError as error:
            raise InputError("--workers needs a writable folder for the metrics. Set TMPDIR to one.") from error
        announce(address, version)
        config = Config(partial(_worker, settings), factory=True, workers=settings.workers, **_UVICORN)
        Multiprocess(config, sockets=[listener]).run()


def _worker(settings: Settings) -> Any:
    from whyfit.serving.worker import Worker

    return Worker(settings)


def _listen(host: str, port: int) -> socket.socket:
    """A request that comes before the model is warm waits in the socket's queue."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        raise InputError(f"Cannot listen on {host!r}, port {port}: {error}. Give another --port or --host.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
