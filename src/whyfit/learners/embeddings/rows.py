"""Arithmetic on the rows of a table whose width is a whole number of lanes."""

import numpy as np

from whyfit.core.arrays import Singles
from whyfit.core.kernel import helper, inlined
from whyfit.core.lanes import WIDTH, exp2, filled, load, maximum, store, total
from whyfit.learners.factors import tables
from whyfit.learners.lists import Members

GROUP = 3  # outputs that stay in registers together
_LOG2_E = 1.442695


def random_table(n_rows: int, n_spare: int, size: int, rng: np.random.Generator) -> Singles:
    """Small random vectors, and then rows of zeros."""
    table = tables.zeros(n_rows + n_spare, size)
    table[:n_rows, :size] = (rng.random((n_rows, size), np.float32) - 0.5) * (2 / size)
    return table


@inlined
def blend(table: Singles, parts: Members, into: int) -> None:
    """Put the mean of the rows `parts` in the row `into`, and a copy in the row after it."""
    width, share = table.shape[1], np.float32(1 / len(parts))
    for at in range(0, width, WIDTH):
        lanes = filled(table, 0.0)
        for part in parts:
            lanes = lanes + load(table, part * width + at)
        store(table, into * width + at, lanes * share)
        store(table, (into + 1) * width + at, lanes * share)


@inlined
def pass_on(table: Singles, parts: Members, blended: int) -> None:
    """Move each part as far as their `blend` has moved since it was made."""
    width = table.shape[1]
    for at in range(0, width, WIDTH):
        moved = load(table, blended * width + at) - load(table, (blended + 1) * width + at)
        for part in parts:
            store(table, part * width + at, load(table, part * width + at) + moved)


@helper
def reconcile(table: Singles, n_rows: int, own: int, share: float) -> None:
    """Give the first rows a share of what a thread's copies have learnt, and copy them anew.

    The copies begin at the row `own`, and are followed by what they were at the last call.
    """
    length, own = n_rows * table.shape[1], own * table.shape[1]
    for at in range(0, length, WIDTH):
        lanes = load(table, at) + (load(table, own + at) - load(table, own + length + at)) * share
        store(table, at, lanes)
        store(table, own + at, lanes)
        store(table, own + length + at, lanes)


@inlined
def chances(inputs: Singles, sources: Members, outputs: Singles, targets: Members, out: Singles) -> None:
    """`out[target, source] = sigmoid(inputs[source] @ outputs[target])`. The targets come in whole groups."""
    width, n_sources = inputs.shape[1], len(sources)
    for first in range(0, len(targets), GROUP):
        a, b, c = targets[first] * width, targets[first + 1] * width, targets[first + 2] * width
        own = out[first * n_sources :]
        for place in range(n_sources):
            with_a = with_b = with_c = filled(inputs, 0.0)
            for at in range(0, width, WIDTH):
                lanes = load(inputs, sources[place] * width + at)
                with_a = with_a + lanes * load(outputs, a + at)
                with_b = with_b + lanes * load(outputs, b + at)
                with_c = with_c + lanes * load(outputs, c + at)
            own[np.uint64(place)] = total(with_a)
            own[np.uint64(place + n_sources)] = total(with_b)
            own[np.uint64(place + 2 * n_sources)] = total(with_c)
    for at in range(0, len(targets) * n_sources, WIDTH):
        power = 0.0 - maximum(0.0 - maximum(load(out, at) * -_LOG2_E, -20.0), -20.0)
        store(out, at, 1.0 / (1.0 + exp2(power)))


@inlined
def draw_together(inputs: Singles, sources: Members, outputs: Singles, targets: Members, pulls: Singles) -> None:
    """Add `pulls[target, source]` times each row of a pair to the other."""
    width, n_sources = inputs.shape[1], len(sources)
    for first in range(0, len(targets), GROUP):
        a, b, c = targets[first] * width, targets[first + 1] * width, targets[first + 2] * width
        own = pulls[first * n_sources :]
        for at in range(0, width, WIDTH):
            of_a, of_b, of_c = load(outputs, a + at), load(outputs, b + at), load(outputs, c + at)
            to_a = to_b = to_c = filled(inputs, 0.0)
            for place in range(n_sources):
                by_a, by_b = own[np.uint64(place)], own[np.uint64(place + n_sources)]
                by_c, lanes = own[np.uint64(place + 2 * n_sources)], load(inputs, sources[place] * width + at)
                to_a, to_b, to_c = to_a + lanes * by_a, to_b + lanes * by_b, to_c + lanes * by_c
                store(inputs, sources[place] * width + at, lanes + of_a * by_a + of_b * by_b + of_c * by_c)
            store(outputs, a + at, of_a + to_a)
            store(outputs, b + at, load(outputs, b + at) + to_b)  # loaded again: a target may be drawn twice
            store(outputs, c + at, load(outputs, c + at) + to_c)
