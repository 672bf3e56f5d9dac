"""The options of `whyfit serve`."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from whyfit.core.errors import InputError

KEY_VARIABLE = "WHYFIT_API_KEY"
LOOPBACK = ("127.0.0.1", "::1", "localhost")


@dataclass(frozen=True)
class Settings:
    model: Path  # a file, or a folder of versions
    host: str = "127.0.0.1"
    port: int = 8000
    workers: int = 1
    log: Path | None = None
    max_rows: int = 5_000
    max_bytes: int = 4_000_000
    key: str = field(default_factory=lambda: os.environ.get(KEY_VARIABLE, "").strip(), repr=False)

    def __post_init__(self) -> None:
        if self.host not in LOOPBACK and not self.key:
            raise InputError(
                f"Listening on {self.host!r} needs an API key. Set {KEY_VARIABLE} to a long random text, "
                "which clients then send as 'Authorization: Bearer KEY'."
            )
