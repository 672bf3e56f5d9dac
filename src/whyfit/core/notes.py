"""What the user should hear about a run: rows skipped, cells not understood, choices made for them."""

import logging
from dataclasses import dataclass, field


@dataclass
class Notes:
    """Each note goes to the `whyfit` logger, which writes to standard error unless it is configured."""

    messages: list[str] = field(default_factory=list)
    is_silent: bool = False

    def add(self, message: str, example: object = None) -> None:
        """Only the log gets `example`, a cell of the user's: messages end up in model files, which are shared."""
        self.messages.append(message)
        if self.is_silent:
            return
        shown = "" if example is None else f" For example: {str(example)[:60]!r}."
        logging.getLogger("whyfit").warning("%s%s", message, shown)
