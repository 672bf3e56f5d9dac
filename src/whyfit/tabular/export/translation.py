"""The whole graph, from the user's columns to those of `predict`; and what it cannot hold."""

from collections.abc import Mapping, Sequence

from whyfit.core.errors import InputError, listing
from whyfit.features.components import Components
from whyfit.tabular.export.columns import INPUTS, encoded
from whyfit.tabular.export.graph import Graph, Value
from whyfit.tabular.export.learners import PREDICTIONS
from whyfit.tabular.export.outputs import outputs
from whyfit.tabular.model import TableModel


def input_kinds(models: Sequence[TableModel]) -> dict[str, str]:
    """The kind of each column that the graph takes. A column or a member that it cannot express is refused."""
    if any(isinstance(view.preparation, Components) for model in models for view in model.predictor.views):
        raise InputError("Cannot export a model that was trained with --pca to ONNX. Train again without --pca.")
    columns = [column for model in models for column in model.encoder.columns]
    if texts := list(dict.fromkeys(column.name for column in columns if column.kind not in INPUTS)):
        raise InputError(
            f"Cannot export the text in {listing(texts)} to ONNX, which cannot split and hash words as whyfit does. "
            f"Train again with --drop {texts[0]!r}, or --type {texts[0] + '=category'!r} if its values recur"
            f"{', and likewise for the rest' * (len(texts) > 1)}."
        )
    for model in models:
        if any(type(fit.learner) not in PREDICTIONS for voter in model.predictor.voters for fit in voter.fits):
            raise InputError(
                f"Cannot export the model of {model.target.column.name!r} to ONNX: it is {model.title}. "
                "Train again without --model, or with any but svm and knn."
            )
    kinds: dict[str, str] = {column.name: column.kind for column in columns}
    if mixed := [column.name for column in columns if column.kind != kinds[column.name]]:
        raise InputError(f"The targets' models read {mixed[0]!r} as different kinds. Train again with --type for it.")
    return kinds


def output_names(columns: Sequence[str], inputs: Mapping[str, str]) -> list[str]:
    """ONNX has one set of names, so an output gives way to an input.

    >>> output_names(["prediction", "low", "high"], {"low": "number", "low_": "number"})
    ['prediction', 'low__', 'high']
    """
    names: list[str] = []
    for name in columns:
        while name in inputs or name in names:
            name += "_"
        names.append(name)
    return names


def translated(models: Sequence[TableModel], kinds: Mapping[str, str], names: Sequence[str]) -> bytes:
    """The content of the ONNX file."""
    graph, results = Graph([*kinds, *names]), []
    inputs = {name: graph.input(name, *INPUTS[kind]) for name, kind in kinds.items()}
    for model in models:
        X = Value.beside(*(encoded(feature, inputs[feature.column.name]) for feature in model.encoder.features))
        results += outputs(model, X)
    for name, result in zip(names, results, strict=True):
        graph.output(name, *result)
    return graph.serialised("; ".join(map(repr, models)))
