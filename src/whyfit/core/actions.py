"""What a model can be asked over HTTP. A model declares `actions`, by name, and the server mounts each one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Protocol, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, create_model

from whyfit.core.errors import InputError
from whyfit.core.notes import Notes

Json: TypeAlias = dict[str, Any]

MOST_FAULTS = 20


class Request(BaseModel):
    """Every request has rows, which the server counts, limits and logs. A subclass describes them and adds options."""

    model_config = ConfigDict(extra="forbid", strict=True)

    rows: list[Json] = Field(min_length=1)


class Fault(NamedTuple):
    message: str
    row: int | None = None  # from 0
    column: str | None = None

    def __str__(self) -> str:
        column = "" if self.column is None else f", column {self.column!r}"
        return self.message if self.row is None else f"rows[{self.row}]{column}: {self.message}"


class BadRequest(InputError):
    """The first few things that are wrong with a request."""

    def __init__(self, *faults: Fault) -> None:
        self.faults = sorted(faults, key=lambda fault: fault.row or 0)[:MOST_FAULTS]
        super().__init__(str(self.faults[0]))


@dataclass(frozen=True)
class Labels:
    """The true answers that may come later for an action's rows."""

    schema: Json
    read: Callable[[list[Any]], list[Any]]  # to the model's own values, or a BadRequest


@dataclass(frozen=True)
class Action:
    summary: str
    request: type[Request]
    answer: Callable[[Any, Notes], Json]  # its notes become the answer's warnings
    answer_schemas: Json  # for each of the answer's keys
    examples: Sequence[Json]  # requests that reach all of its kernels; the first has one row
    is_plain: Callable[[Any], bool] = lambda request: False  # whether each row costs no more than that one
    labels: Labels | None = None
    logged: str | None = None  # the key of the answer that a log keeps. One action has it, and only that one has labels


class Actor(Protocol):
    @property
    def actions(self) -> Mapping[str, Action]: ...


def request_of(name: str, row: Json, **options: Any) -> type[Request]:
    """A request whose rows are described by the schema `row`. Each option is a type and its default."""
    rows: Any = list[Annotated[dict[Any, Any], WithJsonSchema(row)]]
    return create_model(name, __base__=Request, rows=(rows, Field(min_length=1)), **options)


def array_of(items: Json) -> Json:
    return {"type": "array", "items": items}


def object_of(properties: Json, **keywords: Any) -> Json:
    return {"type": "object", "properties": properties, **keywords}
