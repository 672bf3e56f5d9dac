"""`whyfit.map`: from a user's table and options to coordinates, their diagnosis and, if it is linear, a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack, get_args

import numpy as np
import polars as pl

from whyfit.core.arrays import Floats, Ints
from whyfit.core.errors import InputError, check_choice, counted
from whyfit.core.files import PathLike
from whyfit.core.progress import stage
from whyfit.data.cells import Reading, with_kept
from whyfit.explore.maps import fidelity, linear, manifolds
from whyfit.explore.maps.chapters import TITLES, Drawn
from whyfit.explore.maps.colours import Colours
from whyfit.explore.maps.judging import diagnose
from whyfit.explore.maps.model import ComponentModel, by_name, placed, points_of
from whyfit.explore.model import Usual
from whyfit.explore.source import Source
from whyfit.explore.space import Space
from whyfit.features.components import count_or_share
from whyfit.report.diagnosis import Diagnosis

LINEAR = get_args(linear.LinearMethod)


@dataclass(frozen=True, repr=False, eq=False)
class Map:
    """It prints as its summary, and shows as its report in a notebook."""

    coordinates: pl.DataFrame  # a row for each of the table's, in order
    diagnosis: Diagnosis
    model: ComponentModel | None  # of a linear map

    def predict(self, rows: Any, **reading: Unpack[Reading]) -> Floats:
        """The coordinates of new rows, `(n_rows, n_components)`."""
        return self._linear().predict(rows, **reading)

    def save(self, path: PathLike) -> None:
        """Write the model file, which does not hold the coordinates."""
        self._linear().save(path)

    def __repr__(self) -> str:
        return repr(self.diagnosis)

    def _repr_html_(self) -> str:
        return self.diagnosis._repr_html_()

    def _linear(self) -> ComponentModel:
        if self.model is None:
            raise InputError("This map has no model, and cannot place new rows. Use the method pca, ica or lda.")
        return self.model


def method_named(name: str) -> str:
    method = str(name).lower().replace("-", "")
    check_choice("method", method, TITLES)
    return method


def map(
    data: Any,
    *,
    method: str = "pca",
    color: str | None = None,
    components: float | str | None = None,
    keep: Sequence[str] | str = (),
    drop: Sequence[str] | str = (),
    type: Mapping[str, str] | None = None,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> Map:
    """Place a table's rows in two dimensions, or in `components`, and say how far the picture can be trusted.

    `data` is a path, a Polars or pandas frame, or a list of dicts. The keywords are the options of `whyfit map`,
    described in `docs/maps.md`.
    """
    method, wanted = method_named(method), None if components is None else count_or_share("--components", components)
    if method not in LINEAR:
        manifolds.check(method, wanted)
    if method == "lda" and color is None:
        raise InputError("--method lda separates classes. Name their column with --color.")
    source = Source.read(data, "map", drop, type, seed, reading, {"the colour": color})
    with_kept(source.cells, keep, {})  # a wrong name is refused before the work
    kinds = {source.cells.find(name): kind for name, kind in (type or {}).items()}
    colours = None if color is None else Colours.of(source, color, kinds.get(source.cells.find(color)))

    with stage(f"Running {TITLES[method]}"):
        space = Space.fit(source.X, source.encoder)
        points = points_of(space, source.X)
        spectrum = linear.spectrum_of(points, wanted, source.seed)
        if isinstance(wanted, int) and wanted > (most := len(spectrum.components)):
            raise InputError(
                f"Cannot make {wanted} components: the rows vary in only {counted(most, 'direction')}. "
                f"Give --components {most}{' or fewer' * (most > 1)}."
            )
        wanted = wanted or min(2, len(spectrum.components))
        drawn = Drawn(method, source, points, space.names(source.encoder), spectrum, colours, np.empty(0))
        if method in LINEAR:
            drawn, usual = _by_matrix(drawn, space, wanted)
        else:
            found, n_rows, findings = manifolds.lay_out(method, points, spectrum, int(wanted), seed, source.notes)
            drawn = replace(drawn, coordinates=found, n_fitted=n_rows, findings=findings)
    with stage("Judging the map"):
        diagnosis = diagnose(drawn)

    every = np.full((len(source.cells.frame), drawn.coordinates.shape[1]), np.nan)
    every[source.rows] = drawn.coordinates
    columns = {name: pl.Series(values, nan_to_null=True) for name, values in by_name(every).items()}
    model = None
    if drawn.fit:
        model = ComponentModel(source.encoder, source.profile(), usual, diagnosis, space, drawn.fit.frame)
    return Map(with_kept(source.cells, keep, columns), diagnosis, model)


def _by_matrix(drawn: Drawn, space: Space, wanted: float) -> tuple[Drawn, Usual]:
    """A map suits its own rows too well, so the usual misfit and LDA's separation come from rows that were held out."""
    method, points, seed = drawn.method, drawn.points, drawn.source.seed
    classes = drawn.colours.codes if drawn.colours else np.full(len(points), -1)
    fit = linear.fit_linear(method, points, drawn.spectrum, classes, wanted, seed)
    coordinates, errors, sizes = placed(space, fit.frame, drawn.source.X)
    misfits, guesses = list[Floats](), list[Ints]()
    for frame, seen, unseen in linear.refits(method, points, classes, len(fit.shares), seed):
        misfits.append(frame.place(points[unseen])[1])
        if method == "lda" and drawn.colours:
            picture = (points @ frame.axes[:2].T)[:, : min(fit.n_discriminants, 2)]
            guesses.append(fidelity.guess_colours(picture, drawn.colours.judged, seen, unseen, seed))
    return replace(
        drawn,
        coordinates=coordinates,
        fit=fit,
        n_fitted=len(points),
        variance=fidelity.variance_explained(errors, sizes),
        unseen=np.hstack(guesses) if guesses else None,
    ), Usual.of(np.concatenate(misfits or [errors]))
