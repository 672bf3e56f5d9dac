"""What `--pca` kept, and whether the model is the better for it."""

from dataclasses import asdict
from typing import NamedTuple

from whyfit.core.arrays import Floats
from whyfit.core.errors import counted
from whyfit.diagnosis.chapter import Chapter
from whyfit.diagnosis.verdict import Judgement
from whyfit.features.components import Components
from whyfit.report.diagnosis import Advice, Finding
from whyfit.report.text import effect
from whyfit.tabular.ensemble import Ensemble
from whyfit.tabular.job import Job

_DECISIVE = 0.05  # of the loss


class Pair(NamedTuple):
    """Predictions for the validation rows."""

    subject: str  # such as "a random forest"
    with_pca: Floats
    without: Floats


def chapter(job: Job, model: Ensemble, pair: Pair | None) -> Chapter:
    if pair is None or not isinstance(components := model.views[0].preparation, Components):
        return Chapter()
    truth, projection = job.bench.validation, components.projection
    gain, of_leaving = truth.gain(pair.without, pair.with_pca), truth.gain(pair.with_pca, pair.without)
    outcome = "helped" if gain.low > 0 else "hurt" if gain.high < 0 else "made no clear difference"
    count, share = len(projection.components), float(projection.shares.sum())
    message = (
        f"Kept {counted(count, 'component')} of {counted(projection.n_columns, 'prepared column')}, with {share:.1%} "
        f"of the variance. It {outcome}: tried on the same folds with {pair.subject}, PCA {effect(gain)}."
    )
    evidence = {
        "components": count,
        "prepared_columns": projection.n_columns,
        "variance_explained": share,
        "gain": asdict(gain),
        "helped": gain.low > 0,
        "hurt": gain.high < 0,
    }
    leave = Advice(f"Leave out --pca: in a trial, that {effect(of_leaving)}.", of_leaving, "train without --pca")
    return Chapter(findings=(Finding("pca", "note", (), message, evidence),), advice=(leave,) * (gain.high < 0))


def in_the_light_of(judgement: Judgement, of_pca: Chapter) -> Judgement:
    """The other trials saw only the components, so they would blame the table for what PCA took from it."""
    if judgement.verdict != "suspect" and any(step.gain and step.gain.low > _DECISIVE for step in of_pca.advice):
        return Judgement("high_bias", "High bias: the principal components hide something that the model needs.")
    return judgement
