"""The model file: a zip archive of a JSON manifest and safetensors arrays.

A model is a frozen dataclass of plain values, arrays and further such dataclasses. Loading runs nothing from
the file: the caller names the classes that it may hold, Pydantic checks the values against their annotations,
and each class's `__post_init__` checks whatever a kernel will rely on.
"""

import dataclasses
import json
import zipfile
import zlib
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from types import GenericAlias
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import GetPydanticSchema, TypeAdapter, ValidationError
from pydantic_core import core_schema

from whyfit.core.arrays import Array
from whyfit.core.errors import InputError
from whyfit.core.files import PathLike, replacing

FORMAT_VERSION = 1
MAX_MANIFEST_BYTES = 64 * 2**20
MAX_ARRAY_BYTES = 2_000 * 2**20

_MANIFEST, _ARRAYS = "manifest.json", "arrays.safetensors"
_LIMITS = {_MANIFEST: MAX_MANIFEST_BYTES, _ARRAYS: MAX_ARRAY_BYTES}
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, safetensors.SafetensorError),
    *(ValueError, TypeError, LookupError, ArithmeticError, AttributeError),
)


def save(path: PathLike, job: str, model: object) -> None:
    """Write `model`. Equal models give equal bytes."""
    arrays: dict[str, Array] = {}
    manifest = {
        "format": "whyfit",
        "version": FORMAT_VERSION,
        "job": job,
        "model": _flatten(model, "", arrays),
    }
    members = {_MANIFEST: json.dumps(manifest).encode(), _ARRAYS: safetensors.numpy.save(arrays)}
    for name, content in members.items():
        _check_size(path, name, len(content))
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def load(path: PathLike, jobs: Mapping[str, str]) -> Any:
    """Read a model of one of `jobs`, which maps each job's name to its class, as `module:name`."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no model file {str(path)!r}.")
    try:
        with zipfile.ZipFile(path) as archive:
            text = _member(path, archive, _MANIFEST)
            manifest = json.loads(text)
            if manifest["format"] != "whyfit":
                raise ValueError("its manifest is of another format")
            if manifest["version"] > FORMAT_VERSION or manifest["job"] not in jobs:
                raise InputError(f"{str(path)!r} was written by a newer whyfit. Upgrade whyfit to open it.")
            arrays = safetensors.numpy.load(_member(path, archive, _ARRAYS))
        return TypeAdapter(resolve_name(jobs[manifest["job"]])).validate_python(_restore(manifest["model"], arrays))
    except InputError:
        raise
    except _DAMAGE as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
        raise InputError(f"{str(path)!r} is damaged or is not a whyfit model ({cause[:200]}).") from error


def one_of(homes: Mapping[str, str]) -> GetPydanticSchema:
    """An annotation for a field that may hold any class named here. Its module is imported only if a file has it."""

    def build(fields: Any) -> Any:
        kind = getattr(import_module(homes[fields["$class"]]), fields["$class"])
        in_tuple: Any = GenericAlias(tuple, kind)  # a bare dataclass would take no config
        return TypeAdapter(in_tuple, config={"arbitrary_types_allowed": True}).validate_python([fields])[0]

    return GetPydanticSchema(lambda *_: core_schema.no_info_plain_validator_function(build))


def _check_size(path: PathLike, name: str, size: int) -> None:
    if size > _LIMITS[name]:
        raise InputError(f"{str(path)!r} is too large for a model: the limit on {name} is {_LIMITS[name] >> 20} MB.")


def _member(path: Path, archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    _check_size(path, name, member.file_size)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("it is compressed in an unknown way")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)  # a bare read() would unpack all that is there, whatever is declared


def _flatten(value: Any, name: str, arrays: dict[str, Array]) -> Any:
    """`value` as JSON, with each array moved to `arrays` and a reference left in its place."""
    if isinstance(value, np.ndarray):
        if value.dtype.names:
            return {"$records": {key: _flatten(value[key], f"{name}.{key}", arrays) for key in value.dtype.names}}
        arrays[name] = np.array(value, order="C")
        return {"$array": name}
    if dataclasses.is_dataclass(value):
        keys = [field.name for field in dataclasses.fields(value)]
        fields = {key: _flatten(getattr(value, key), f"{name}.{key}".lstrip("."), arrays) for key in keys}
        return {"$class": type(value).__name__, **fields}
    if isinstance(value, dict):  # its keys may be a user's, and its values are plain
        return {"$plain": json.loads(json.dumps(value, default=dataclasses.asdict))}
    if isinstance(value, tuple):
        return [_flatten(item, f"{name}.{position}", arrays) for position, item in enumerate(value)]
    return value


def _restore(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, list):
        return [_restore(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if "$plain" in value:
        return value["$plain"]
    if "$array" in value:
        return np.require(arrays.pop(value["$array"]), requirements=["C", "W", "A"])
    fields = {key: _restore(item, arrays) for key, item in value.get("$records", value).items()}
    if "$records" not in value:
        return fields
    (length,) = {len(field) for field in fields.values()}
    records = np.empty(length, [(key, field.dtype, field.shape[1:]) for key, field in fields.items()])
    for key, field in fields.items():
        records[key] = field
    return records
