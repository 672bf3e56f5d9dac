"""From a tagged file to a tagger with its diagnosis."""

from dataclasses import replace

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Ints
from whyfit.core.errors import InputError, check_choice, check_whole, listing
from whyfit.core.files import PathLike
from whyfit.core.notes import Notes
from whyfit.core.progress import stage
from whyfit.learners.crf.model import Chain
from whyfit.text.tagging import scoring
from whyfit.text.tagging.conll import read_tagged
from whyfit.text.tagging.features import TEMPLATES, Index
from whyfit.text.tagging.model import Tagger, best_tags
from whyfit.text.tagging.reporting import Exam, diagnose
from whyfit.text.tagging.rules import Patterns, as_rules
from whyfit.text.tagging.sample import Sample
from whyfit.text.tagging.scheme import Scheme

_TEST_SHARE, _VALIDATION_SHARE, _LONGEST_RUN = 0.15, 0.12, 20
_BIASES, _FEWEST_ENTITIES, _WORTH_A_STEP = np.arange(-8.0, 6.0), 30, 0.3


def train_tagger(
    path: PathLike,
    method: str = "crf",
    *,
    test: PathLike | None = None,
    rules: Patterns = None,
    seed: int = 0,
    encoding: str | None = None,
) -> Tagger:
    """Train a "crf" or an "hmm" on all the sentences of a CoNLL or CoNLL-U file.

    With a `test` file, the tagger is scored on that. Without one, the score is that of a tagger which was trained
    without some of the sentences, on those. `rules` maps labels to regular expressions.
    """
    check_choice("method", str(method), TEMPLATES)
    check_whole("seed", seed, 0)
    own_rules, notes, index = as_rules(rules), Notes(), Index()
    tagged = read_tagged(path, encoding, notes)
    if len((scheme := tagged.scheme()).tags) < 2:
        raise InputError(f"Every token of {tagged.name} has the tag {listing(tagged.written)}. A tagger needs two.")
    whole = Sample.of(tagged, scheme, method, index, may_add=True)
    runs = _runs(whole)
    training, validation, held_out = _split(runs, _TEST_SHARE * (test is None), scheme.has_entities, seed)
    if test is None:
        tested, units, wider, source = whole[held_out], runs[held_out], scheme, None
    else:
        other = read_tagged(test, encoding, notes)
        wider, source = other.scheme(scheme), other.name
        if len(wider.labels) > len(scheme.labels):
            notes.add(f"{source} has labels that {tagged.name} lacks: {listing(wider.labels[len(scheme.labels) :])}.")
        tested = Sample.of(other, wider, method, index, may_add=False)
        units = np.arange(len(tested))
    sizes = sorted({len(whole), *(-(-len(training) // divisor) for divisor in (1, 2, 4, 8))}, reverse=True)
    with stage("Training the tagger", len(sizes)) as advance:

        def fit(size: int) -> Chain:
            chain = (whole if size == len(whole) else whole[training[:size]]).fit(scheme, method, len(index.keys), seed)
            advance()
            return chain

        chains = dict(zip(sizes, threads.each(fit, sizes), strict=True))
    bias = _best_bias(chains[len(training)], scheme, whole[validation])
    if test is None:
        sizes, seen = [size for size in sizes if size <= len(training)], whole[training]
    else:
        sizes, seen = [size for size in sizes if size != len(training) or size == len(whole)], whole
    tags = {size: best_tags(chains[size], chains[size].scores(tested.features), tested.bounds, bias) for size in sizes}
    n_copies = int(np.isin(_fingerprints(tested), _fingerprints(seen)).sum())
    exam = Exam(wider, method, bias, tagged.name, source, whole, seen, tested, units, tags, len(validation), n_copies)
    final = chains[len(whole)]
    is_used = final.rows > 0
    final = replace(final, rows=np.arange(len(final.table), dtype=np.int32))
    diagnosis = diagnose(exam, seed, notes)
    return Tagger(scheme, index.keys[is_used], np.unique(whole.words), final, bias, own_rules, diagnosis)


def _fingerprints(sample: Sample) -> Ints:
    places = np.arange(len(sample.words)) - np.repeat(sample.bounds[:-1], np.diff(sample.bounds))
    return np.add.reduceat(sample.words.view(np.int64) * (2 * places + 1), sample.bounds[:-1])


def _runs(whole: Sample) -> Ints:
    """A number for each run of sentences, since neighbours share names. A repeated sentence goes with its first."""
    _, firsts, distinct = np.unique(_fingerprints(whole), return_index=True, return_inverse=True)
    return np.asarray(firsts.argsort().argsort()[distinct] // np.clip(len(firsts) // 400, 1, _LONGEST_RUN))


def _split(runs: Ints, test_share: float, needs_validation: bool, seed: int) -> tuple[Ints, Ints, Ints]:
    """Training, validation and test sentences, by whole runs in a random order. A lone run must be its own test."""
    n_runs = int(runs.max()) + 1
    places = np.random.default_rng(seed).permutation(n_runs)[runs]
    order = np.argsort(places, kind="stable")
    if n_runs == 1:
        return order, order[:0], order
    n_test = int(np.ceil(test_share * n_runs))
    first, second = np.searchsorted(
        places[order], [n_test, n_test + int(_VALIDATION_SHARE * n_runs * needs_validation)]
    )
    return order[second:], order[first:second], order[:first]


def _best_bias(chain: Chain, scheme: Scheme, validation: Sample) -> float:
    """F1 is averaged over neighbouring biases, and each step from none must gain a share of its standard error."""
    if (n_entities := len(scheme.stretches(validation.tags).firsts)) < _FEWEST_ENTITIES:
        return 0.0
    scores, bounds = chain.scores(validation.features), validation.bounds
    f1s = [scoring.by_label(scheme, validation.tags, best_tags(chain, scores, bounds, bias)).f1() for bias in _BIASES]
    biases = _BIASES[1:-1]
    noise = np.sqrt(max(f1s) * (1 - max(f1s)) / n_entities)
    gains = np.convolve(f1s, [0.25, 0.5, 0.25], "valid") - (_WORTH_A_STEP * noise + 1e-9) * np.abs(biases)
    return float(biases[gains.argmax()])
