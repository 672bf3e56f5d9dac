"""Self-training: the present vote labels rows without a target, which join the best candidate's training rows."""

import numpy as np

from whyfit.core.arrays import Ints
from whyfit.features.samples import Inputs, Sample
from whyfit.report.text import effect
from whyfit.tabular.portfolio import voting
from whyfit.tabular.portfolio.contest import Contest

_SURE = 0.9  # the chance of a class, from which a row takes its label
_FEWEST_ROWS, _MOST_ROWS = 0.1, 3  # times the labelled ones


def teach(contest: Contest, unlabelled: Inputs) -> None:
    """The taught candidate stays only if it beats the same one without those rows."""
    job, voters = contest.job, [entry for entry in contest.entries if entry.weight]
    if len(unlabelled) < _FEWEST_ROWS * len(job.development):
        job.notes.add("The unlabelled rows were left out: they are fewer than a tenth of the others.")
        return
    truth, pupil = job.bench.truth, min(voters, key=lambda entry: entry.trial.loss)
    order = np.random.default_rng(truth.seed).permutation(len(unlabelled))[: _MOST_ROWS * len(job.development)]
    inputs, vote = unlabelled.take(np.sort(order)), voting.Vote(np.array([entry.weight for entry in voters]))

    def labelled_for(training: Ints) -> Sample:
        """By the models of the same fold, which have not seen its validation rows."""
        fold = next((i for i, (own, _) in enumerate(job.bench.folds) if own is training), 0)
        predicted = vote.of([entry.trial.adjusted(entry.trial.predictors[fold].predict(inputs)) for entry in voters])
        y = predicted.argmax(axis=1).astype(np.float64) if truth.classes else predicted
        weight = np.full(len(y), truth.weight[training].mean() / 2)
        sample = Sample(inputs, y, weight, len(truth.y) + np.arange(len(y)))
        return sample.take(np.flatnonzero(predicted.max(axis=1) >= _SURE)) if truth.classes else sample

    entry = contest.run(pupil.offer._replace(name=f"{pupil.offer.name}, self-trained"), labelled_for)
    if entry is None:
        job.notes.add("There was no time or room to use the unlabelled rows.")
        return
    gain = job.bench.gain(pupil.trial, entry.trial)
    if gain.low <= 0:
        contest.drop(entry)
    job.notes.add(
        f"Self-training on the unlabelled rows {effect(gain)}, and was {'kept' if gain.low > 0 else 'left out'}."
    )
