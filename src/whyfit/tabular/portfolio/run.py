"""The portfolio from first candidate to last fit."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from whyfit.core import blas, threads
from whyfit.core.arrays import Ints
from whyfit.core.clock import Clock, OutOfTime, now
from whyfit.core.errors import counted
from whyfit.core.products import gemm_for
from whyfit.core.progress import stage
from whyfit.data.splits import Layout, k_fold
from whyfit.diagnosis import trials
from whyfit.diagnosis.noise import wrong_share
from whyfit.diagnosis.trials import Trial
from whyfit.diagnosis.truth import Scored, Truth
from whyfit.features.views import View
from whyfit.report.diagnosis import Curve
from whyfit.tabular.checks.remedies import on_scout
from whyfit.tabular.ensemble import Ensemble, Part
from whyfit.tabular.job import Job
from whyfit.tabular.portfolio import tuning, voting
from whyfit.tabular.portfolio.contest import Contest, Entry
from whyfit.tabular.portfolio.learners import Boosting, Network, Shape, Trees
from whyfit.tabular.portfolio.offers import WORDS, Offer, Situation, first_offer, offers
from whyfit.tabular.portfolio.teaching import teach
from whyfit.tabular.reduction import Pair
from whyfit.tabular.search import Found, swapping
from whyfit.tabular.workshop import Candidate, CandidateRecipe, Fitted

_FEW_ROWS, _ENOUGH_ROWS = 3_000, 9_000  # for validation
_FOLDS = ((250, 8, 8), (100, 6, 6), (45, 6, 4), (0, 6, 2))  # from so many boosters: the parts, and those that validate
_CURVE_VOTERS, _PCA_VOTERS = 4, 3
_WORTH_A_FOREST = 0.002  # of the loss
_WORTH_REFITTING = 1.15  # times a fold's rows


def planned_seconds(n_rows: int, n_columns: int, n_classes: int) -> float:
    """The modelled work of a run without a budget."""
    return float(np.clip(18 * (n_rows * (n_columns + 20) * max(n_classes - 1, 1) ** 0.5 / 2e6) ** 0.6, 0.3, 45))


def folds_for(layout: Layout, width: int, truth: Truth, clock: Clock) -> list[tuple[Ints, Ints]]:
    """The more boosters the time would buy, the more folds. A long table validates on a small part of itself."""
    shape = Shape(layout.n_rows, min(width, 60), truth.n_outputs)
    n_fits = clock.seconds / (400 * Boosting(31).step_seconds(shape))
    n_parts, n_folds = next(plan for fewest_fits, *plan in _FOLDS if n_fits > fewest_fits)
    if layout.n_rows < _FEW_ROWS and n_folds < n_parts:
        n_parts = n_folds = 4
    n_folds = min(n_folds, 2 * math.ceil(_ENOUGH_ROWS * n_parts / (2 * layout.n_rows)))
    if layout.n_rows > 6 * _ENOUGH_ROWS:
        n_parts, n_folds = layout.n_rows // _ENOUGH_ROWS, 2 if n_fits > 8 else 1
    return k_fold(layout, n_parts, truth.seed, n_folds)


def search(job: Job) -> tuple[Ensemble, Found]:
    bench, clock, n_classes = job.bench, job.clock, len(job.bench.truth.classes)
    n_rows, joins = int(np.mean([len(own) for own, _ in bench.folds])), not job.prepared.has_test_file
    rows = job.prepared.all_rows if joins else job.development
    needs_all = bench.layout.time is not None or job.prepared.apart
    growth = len(rows) / n_rows if len(rows) > _WORTH_REFITTING * n_rows or needs_all else 0.0
    reserve = 0.3 + min(len(job.test) * (n_classes + 1) * 2e-5, 0.5) + min(0.01 * clock.seconds, 0.5)
    contest = Contest(job, Situation(job, n_rows), growth, reserve)
    contest.reserve *= clock.is_real
    gemm_for(np.dtype(np.float32))  # a BLAS must be loaded before it can be limited
    with blas.one_thread():
        with stage("Trying remedies"):
            remedies = on_scout(job)
        with stage("Trying a first model"):
            started = now()
            first = contest.run(first_offer(contest.situation, contest.effort(0.05)))
            assert first is not None
            if (
                clock.is_real
                and n_classes
                and wrong_share(Scored(bench.validation_rows, bench.validation, first.trial.predicted))
            ):
                contest.reserve += 1.3 * (now() - started) / contest.turns  # to judge the other rows' labels
            by_rows = trials.by_rows(replace(bench, adjusts=first.trial.adjustment is not None), first.trial)
        with stage("Trying without PCA"):
            of_pca = _pca_pair(job, [first]) if job.workshop.pca else None
        was_interrupted = False
        try:
            _compete(contest)
        except KeyboardInterrupt:
            was_interrupted = True
            job.notes.add(
                f"Interrupted: the model is the best vote of the {counted(len(contest.history), 'candidate')} so far."
            )
        with stage("Combining the candidates"):
            _drop_idle_forests(contest)
            predictions = [entry.trial.predicted for entry in contest.entries]
            vote = voting.decide(predictions, bench.validation)
            for entry, weight in zip(contest.entries, vote.weights, strict=True):
                entry.weight = float(weight)
            voters = [entry for entry in contest.entries if entry.weight]
            of_folds = _ensemble(voters, [entry.trial.predictors for entry in voters], vote, n_classes)
            of_test = of_folds.predict(job.workshop.inputs.take(job.test)) if joins else None
        with stage("Trying fewer rows"):
            pair = (
                None
                if clock.is_real or was_interrupted
                else [_pooled(job, voters, share) for share in (trials.QUARTER, 1)]
            )
        if of_pca and not (clock.is_real or was_interrupted):
            with stage("Trying without PCA"):
                main = sorted((each for each in voters if each is not first), key=lambda entry: -entry.weight)
                of_pca = _pca_pair(job, [first, *main[:_PCA_VOTERS]])
        with stage("Training on all rows"):
            refits = _refit(contest, voters, rows) if growth and not was_interrupted else [[] for _ in voters]
    fits = [own or entry.trial.predictors for own, entry in zip(refits, voters, strict=True)]
    weights, of_validation = {entry.offer.name: entry.weight for entry in voters}, vote.of(predictions)
    standings = [replace(each, weight=weights.get(name, 0.0)) for name, each in contest.standings.items()]
    losses = [bench.validation.loss_of(predicted) for _, predicted in contest.history]
    halfway = [predicted for moment, predicted in contest.history if moment <= contest.history[-1][0] / 2]
    halfway *= clock.is_real or contest.free < 0.2 * clock.seconds  # or it ran out of candidates, and not of time
    model = _ensemble(voters, fits, vote, n_classes)
    of_one_fold = _ensemble(voters, [entry.trial.predictors[-1:] for entry in voters], vote, n_classes)
    return model, Found(
        title=voters[0].offer.name
        if len(voters) == 1
        else f"a {'stack' if vote.is_stacked else 'vote'} of {len(voters)} models",
        of_validation=of_validation,
        of_test=model.predict(job.workshop.inputs.take(job.test)) if of_test is None else of_test,
        swapped=swapping(job, of_one_fold),
        by_rows=by_rows,
        quarter_and_all=pair,
        remedies=remedies,
        judge=first.trial,
        curves={"candidates": Curve(bench.truth.loss, tuple(np.arange(len(losses)) + 1.0), (), tuple(losses))},
        from_capacity=bench.validation.gain(halfway[-1], contest.history[-1][1]) if len(halfway) > 1 else None,
        leaderboard=tuple(sorted(standings, key=lambda each: math.inf if each.loss is None else each.loss)),
        pca=of_pca,
        has_test_rows=any(refits) and joins,
        was_interrupted=was_interrupted,
        was_cut_short=len(contest.history) < 4,
    )


def _compete(contest: Contest) -> None:
    method, unlabelled = contest.job.options.search, contest.job.options.unlabelled
    for_teaching = 0.3 * contest.free * (unlabelled is not None)
    contest.reserve += for_teaching
    with stage("Trying candidates") as on_candidate:
        while contest.free > 0.02 * contest.job.clock.seconds and (offer := _next_offer(contest)):
            contest.run(offer)
            on_candidate()
    if contest.job.clock.is_real:
        with stage("Tuning"):
            tuning.tune(contest, method)
    contest.reserve -= for_teaching
    if unlabelled is not None:
        with stage("Learning from unlabelled rows"):
            teach(contest, contest.job.encoder.inputs(unlabelled, True))


def _next_offer(contest: Contest) -> Offer | None:
    """The most gain per second. A family that has been tried promises as much as it has of the vote, and a little."""
    free, situation = contest.free, contest.situation
    share = 0.45 if free > 0.25 * contest.job.clock.seconds else 0.8

    def worth(offer: Offer) -> float:
        kin = [entry.weight for entry in contest.entries[1:] if entry.offer.learner.family == offer.learner.family]
        return offer.promise * (0.15 + sum(kin) if kin else 1.0) / (contest.seconds_for(offer) + 0.3 * free)

    fresh = (offer for offer in offers(situation, contest.effort(share)) if offer.name not in contest.standings)
    return max(
        (offer for offer in fresh if offer.promise and contest.seconds_for(offer) <= free), key=worth, default=None
    )


def _drop_idle_forests(contest: Contest) -> None:
    """They make a model file many times larger, so they must earn more than other members."""
    truth, others = contest.job.bench.validation, [e for e in contest.entries if not isinstance(e.offer.learner, Trees)]

    def loss_of(entries: list[Entry]) -> float:
        predictions = [entry.trial.predicted for entry in entries]
        return truth.loss_of(voting.Vote(voting.greedy(predictions, truth, 12)).of(predictions))

    if 0 < len(others) < len(contest.entries) and loss_of(others) <= (1 + _WORTH_A_FOREST) * loss_of(contest.entries):
        contest.entries = others


def _pooled(job: Job, voters: list[Entry], share: float) -> Trial[Any]:
    """The main voters' mean, from a share of the rows."""
    main = sorted(voters, key=lambda entry: -entry.weight)[:_CURVE_VOTERS]
    own = [entry.trial for entry in main]
    if share < 1:
        benches = (replace(job.bench, adjusts=trial.adjustment is not None, scores_training=False) for trial in own)
        own = [
            replace(bench.run(trial.recipe, share), predictors=[]) for bench, trial in zip(benches, own, strict=True)
        ]
    weights = [entry.weight for entry in main]
    return replace(own[0], predicted=np.average([trial.predicted for trial in own], axis=0, weights=weights))


def _pca_pair(job: Job, entries: list[Entry]) -> Pair:
    """Without PCA, the portfolio would also read the terms of a text."""
    candidates = [(entry.trial.recipe.candidate, entry.trial.adjustment is not None) for entry in entries]
    if job.workshop.inputs.counts is not None:
        candidates.append((Candidate(WORDS.name, WORDS.plan, WORDS.learner), True))
    workshop, truth = replace(job.workshop, pca=None), job.bench.validation
    without = [
        replace(job.bench, adjusts=adjusts, scores_training=False).run(CandidateRecipe(workshop, each)).predicted
        for each, adjusts in candidates
    ]
    sides = [entry.trial.predicted for entry in entries], without
    subject = f"a vote of {len(entries)} candidates" if len(entries) > 1 else "a quick booster"
    return Pair(subject, *(voting.Vote(voting.greedy(own, truth, 12)).of(own) for own in sides))


def _refit(contest: Contest, voters: list[Entry], rows: Ints) -> list[list[Fitted]]:
    """Each voter on all rows; none for one that the time did not allow. A spare core gives a network a second seed."""
    job, fits = contest.job, [list[Fitted]() for _ in voters]
    deadline = now() + job.clock.left - contest.reserve + 0.04 * job.clock.seconds if job.clock.is_real else math.inf
    job.workshop.forget()

    def spend(seconds: float) -> None:
        if now() > deadline:
            raise OutOfTime

    def refit(task: tuple[int, int]) -> Fitted | None:
        trial = voters[task[0]].trial
        earlier = tuple(fitted.learned.learner for fitted in trial.predictors)
        try:
            spend(0.0)
            return job.workshop.fit(trial.recipe.candidate, rows, None, spend, earlier, seed=task[1])
        except OutOfTime:
            return None

    order = sorted(range(len(voters)), key=lambda position: -voters[position].seconds)
    tasks = [(position, 0) for position in order]
    tasks += [(i, 1) for i in order if isinstance(voters[i].offer.learner, Network) and voters[i].weight >= 0.25]
    for (position, _), fitted in zip(tasks, threads.each(refit, tasks), strict=True):
        fits[position] += [fitted] if fitted else []
    return fits


def _ensemble(voters: list[Entry], fits: list[list[Fitted]], vote: voting.Vote, n_classes: int) -> Ensemble:
    views, parts = dict[object, View](), []
    for entry, own in zip(voters, fits, strict=True):
        candidate = entry.trial.recipe.candidate
        kind = candidate.plan, candidate.power, candidate.more_rows  # two threads may each have made the same view
        pairs = [(views.setdefault((*kind, id(each.validation)), each.view), each.learned) for each in own]
        parts.append(Part(pairs, entry.trial.adjustment, entry.weight))
    return Ensemble.of(parts, n_classes, vote.is_stacked and n_classes > 0, vote.adjustment)
