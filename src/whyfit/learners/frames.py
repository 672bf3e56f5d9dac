"""pandas and Polars frames as arrays, for estimators that take categories as they are."""

from typing import Any

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.core.errors import InputError

Levels = dict[int, dict[Any, int]]  # by column position, the code of each category


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "dtypes")


def find_levels(frame: Any) -> Levels:
    """Number the values of each categorical or text column, in an order that does not depend on the rows'."""
    return {
        position: {level: code for code, level in enumerate(sorted(_factorize(column)[1], key=str))}
        for position, column in enumerate(_columns(frame))
        if _holds_categories(column)
    }


def encode(frame: Any, levels: Levels) -> Floats:
    """The frame as floats: a category is its code, an unseen one is -1, and a missing value is NaN."""
    X = np.empty(frame.shape, order="F")
    for position, column in enumerate(_columns(frame)):
        if position in levels:
            indices, values = _factorize(column)
            X[:, position] = np.array([levels[position].get(value, -1) for value in values] + [np.nan])[indices]
            continue
        try:
            X[:, position] = _numbers(column)
        except (TypeError, ValueError) as error:
            raise InputError(f"Column {column.name!r} should hold numbers: {error}") from error
    return X


def _is_pandas(data: Any) -> bool:
    return hasattr(data, "iloc")


def _columns(frame: Any) -> list[Any]:
    return [column for _, column in frame.items()] if _is_pandas(frame) else list(frame.get_columns())


def _holds_categories(column: Any) -> bool:
    if _is_pandas(column):
        from pandas.api.types import infer_dtype

        return infer_dtype(column) in ("categorical", "string")
    return str(column.dtype.base_type()) in ("Categorical", "Enum", "String")


def _numbers(column: Any) -> Any:
    return column.to_numpy(np.float64, na_value=np.nan) if _is_pandas(column) else column.to_numpy()


def _factorize(column: Any) -> tuple[Any, list[Any]]:
    """Each row's position among the column's values, -1 if it is missing, and those values."""
    if not _is_pandas(column):
        encoded = column.rechunk().to_arrow().dictionary_encode()
        return encoded.indices.cast("int64").fill_null(-1).to_numpy(), encoded.dictionary.to_pylist()
    if hasattr(column.array, "codes"):
        return column.array.codes, column.array.categories.tolist()
    indices, values = column.factorize()
    return indices, values.tolist()
