"""One process's ASGI app: it guards and counts each request, and hands it to the version that is live."""

import asyncio
import gc
import logging
import multiprocessing
import signal
import sys
import time
from threading import Event, Thread

from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from whyfit.core.errors import InputError
from whyfit.serving import guard, problems, routes
from whyfit.serving.lanes import Lanes
from whyfit.serving.live import Source
from whyfit.serving.metrics import Metrics
from whyfit.serving.recorder import Recorder
from whyfit.serving.settings import Settings

_POLL_SECONDS = 0.2
_SWITCH_SECONDS = 0.0002  # how long a busy thread keeps the event loop from the GIL; Python's default is 5 ms


class Worker:
    def __init__(self, settings: Settings) -> None:
        gc.freeze()  # or each full collection would pause all requests to look through the libraries
        self._source, self._stopping = Source(settings.model), Event()
        live = self._source.first()
        self._shared = routes.Shared(settings, Metrics(), Lanes(), Recorder(settings.log) if settings.log else None)
        self.app = routes.build(live, self._shared)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._run(receive, send) if scope["type"] == "lifespan" else self._answer(scope, receive, send))

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status, incoming = time.perf_counter(), 500, Request(scope)

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            if scope["path"] != "/health":  # a probe has no key
                guard.check_caller(incoming, self._shared.settings.key)
            await self.app(scope, receive, send_and_note)
        except problems.Refusal as refusal:
            await (await problems.respond(incoming, refusal))(scope, receive, send_and_note)
        except Exception as error:  # noqa: BLE001 (FastAPI has answered 500, and Uvicorn would print the message)
            problems.report("A request failed", error)
        route = scope["route"].path if "route" in scope else "other"
        self._shared.metrics.requests.labels(route, status).inc()
        self._shared.metrics.seconds.labels(route).observe(time.perf_counter() - started)

    async def _run(self, receive: Receive, send: Send) -> None:
        await receive()
        sys.setswitchinterval(_SWITCH_SECONDS)
        Thread(target=self._watch, daemon=True).start()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        self._stopping.set()
        if self._shared.recorder:
            await asyncio.to_thread(self._shared.recorder.close)
        await send({"type": "lifespan.shutdown.complete"})

    def _watch(self) -> None:
        parent = multiprocessing.parent_process()
        while not self._stopping.wait(_POLL_SECONDS):
            if parent and not parent.is_alive():  # it was killed, and an orphan would keep the port
                signal.raise_signal(signal.SIGTERM)
            self._switch()

    def _switch(self) -> None:
        """The old version answers until the new one is loaded and warm."""
        log, serving = logging.getLogger("whyfit"), self.app.version
        try:
            if live := self._source.next(serving):
                self.app = routes.build(live, self._shared)
                log.warning("Switched from version %s to %s.", serving, live.version)
                gc.collect()  # a model and its actions hold each other
        except Exception as error:  # noqa: BLE001 (no file may stop the watch)
            self._shared.metrics.load_failures.inc()
            if isinstance(error, InputError):
                log.error("Still serving version %s. %s", serving, error)
            else:
                problems.report(f"Still serving version {serving}", error)
