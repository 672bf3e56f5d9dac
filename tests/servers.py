"""`whyfit serve` as a process of its own, on a free port of the loopback address."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

import httpx

WHYFIT = [sys.executable, "-m", "whyfit"]


@dataclass
class Server:
    process: subprocess.Popen
    client: httpx.Client
    errors: IO[bytes]

    def post(self, route, rows, status=200, **options):
        """Python's own JSON, which can also spell NaN and lone surrogates."""
        response = self.client.post(route, content=json.dumps({"rows": rows, **options}))
        assert response.status_code == status, response.text
        return response.json()

    def console(self):
        return os.pread(self.errors.fileno(), 10**6, 0).decode()

    def wait_for(self, version):
        until(lambda: self.client.get("/health").json()["version"] == version)


def until(condition):
    deadline = time.monotonic() + 300  # it may have to compile
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def serving(*arguments, **variables):
    command = [*WHYFIT, "serve", *map(str, arguments), "--port=0", "--json"]
    with TemporaryFile() as errors, TemporaryDirectory() as scratch:
        environment = os.environ | {"WHYFIT_API_KEY": "", "TMPDIR": scratch} | variables
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=errors, env=environment, start_new_session=True
        ) as process:
            try:
                announced = b"".join(process.stdout.readline() for _ in range(4))
                assert announced, os.pread(errors.fileno(), 10**6, 0).decode()
                address, headers = json.loads(announced)["address"], {"content-type": "application/json"}
                with httpx.Client(base_url=address, headers=headers, timeout=300, trust_env=False) as client:
                    yield Server(process, client, errors)
                process.terminate()
                process.wait(30)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
