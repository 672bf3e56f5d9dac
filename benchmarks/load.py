"""A server as a process, and clients for it that are light enough to share its machine."""

import itertools
import json
import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import numpy as np


def message(path: str, rows: list[Any] | None = None) -> bytes:
    body = b"" if rows is None else json.dumps({"rows": rows}).encode()
    head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


class Client(socket.socket):
    """One connection. Any answer but a 200 is an error."""

    def receive(self) -> bytes:
        head, _, body = self.recv(65536).partition(b"\r\n\r\n")
        if not head.startswith(b"HTTP/1.1 200"):
            raise (RuntimeError if head else ConnectionError)(head + body)
        n_lacking = int(re.findall(rb"content-length: (\d+)", head)[0]) - len(body)
        return body + (self.recv(n_lacking, socket.MSG_WAITALL) if n_lacking else b"")

    def ask(self, request: bytes) -> bytes:
        self.sendall(request)
        return self.receive()


class Server(NamedTuple):
    process: subprocess.Popen[bytes]
    port: int
    ready_seconds: float

    def client(self) -> Client:
        client = Client()
        client.connect(("127.0.0.1", self.port))
        return client

    def megabytes(self) -> float:
        return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[0]) / 1024


@contextmanager
def started(command: list[Any], first: bytes) -> Iterator[Server]:
    """It is ready when it has answered `first`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    with subprocess.Popen([*command, f"--port={port}"], stdout=quiet, stderr=quiet, start_new_session=True) as process:
        try:
            while process.poll() is None:
                with suppress(ConnectionRefusedError), Client() as client:
                    client.connect(("127.0.0.1", port))
                    client.ask(first)
                    break
                time.sleep(0.01)
            yield Server(process, port, time.perf_counter() - start)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)


def latencies(server: Server, requests: list[bytes], rate: float, seconds: float) -> np.ndarray:
    """Milliseconds from when each request was due, so that a stall counts against all that it holds up."""
    with server.client() as client:
        start, found = time.perf_counter(), []
        for number, request in zip(range(int(rate * seconds)), itertools.cycle(requests), strict=False):
            due = start + number / rate
            time.sleep(max(due - time.perf_counter(), 0))
            client.ask(request)
            found.append(time.perf_counter() - due)
    return 1000 * np.array(found)


def throughput(server: Server, requests: list[bytes], n_requests: int, n_clients: int = 16) -> float:
    """Requests a second, with each client sending its next as soon as it has an answer."""
    with ExitStack() as stack:
        clients, pending = [stack.enter_context(server.client()) for _ in range(n_clients)], itertools.cycle(requests)
        start = time.perf_counter()
        for number in range(n_requests + n_clients):
            if number >= n_clients:
                clients[number % n_clients].receive()
            if number < n_requests:
                clients[number % n_clients].sendall(next(pending))
        return n_requests / (time.perf_counter() - start)


@contextmanager
def meanwhile(server: Server, *steps: Callable[[Client], Any]) -> Iterator[list[Future[list[Any]]]]:
    """Repeat each step on a connection of its own during the block. A failure is raised at its end."""
    stop = Event()

    def repeat(step: Callable[[Client], Any]) -> list[Any]:
        with server.client() as client:
            return [step(client) for _ in iter(stop.is_set, True)]

    with ThreadPoolExecutor(len(steps)) as pool:
        futures = [pool.submit(repeat, step) for step in steps]
        try:
            yield futures
        finally:
            stop.set()
    for future in futures:
        future.result()
