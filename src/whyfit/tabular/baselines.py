"""What a model has to beat: a constant, and the best single column."""

from dataclasses import replace

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Floats
from whyfit.core.losses import from_raw
from whyfit.diagnosis.trials import Trial
from whyfit.tabular.boosted import rounds_for_all_rows
from whyfit.tabular.recipe import BoostingRecipe, loss_for
from whyfit.tabular.search import Job

_N_TRIED = 6
_CELLS = 12_000  # rows times trees


def constant(job: Job, n_rows: int) -> Floats:
    truth = job.bench.truth.take(job.development)
    loss = loss_for(truth)
    return np.repeat(from_raw(loss.link, loss.best_constant(truth.y, truth.weight)[:, None]), n_rows, axis=0)


def best_alone(job: Job) -> tuple[int, Floats]:
    """Of the columns that a booster leans on most, the one that does best alone, and its test predictions."""
    truth, X, is_category = job.bench.truth, job.workshop.inputs.X, job.workshop.kinds.is_category
    n_trees = truth.n_outputs
    step = len(job.development) // max(_CELLS // n_trees, 30 * n_trees) + 1
    folds = job.bench.folds[-4 if step == 1 else -1 :]
    bench = replace(
        job.bench, folds=[(own[::step], other[:: step // 4 + 1]) for own, other in folds], scores_training=False
    )

    def alone(owner: int) -> Trial[BoostingRecipe]:
        columns = np.flatnonzero(job.owners == owner)[: _CELLS // (40 * n_trees) + 1]
        recipe = BoostingRecipe.plan(X[:, columns], is_category[columns], truth, job.development)
        return bench.run(replace(recipe, n_leaves=10, learning_rate=0.4, max_rounds=max(150 // n_trees, 8)))

    owners = np.argsort(-job.probe.gains, kind="stable")[: _N_TRIED if n_trees <= 10 else 2].tolist()
    owner, trial = min(zip(owners, threads.each(alone, owners), strict=True), key=lambda pair: pair[1].loss)
    return owner, trial.recipe.refit(job.development[:: step // 4 + 1], rounds_for_all_rows(trial))(job.test)
