"""A query's nearest rows so far, as a heap with the farthest first, and of equals the latest."""

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.core.kernel import inlined

FARTHEST = 1.7e308  # stands for a distance that overflowed; an empty entry's is infinite


@inlined
def sort(distances: Floats, places: Ints) -> None:
    """Turn the heap into a list with the nearest first."""
    for end in range(len(distances) - 1, 0, -1):
        last, last_place, distances[end], places[end] = distances[end], places[end], distances[0], places[0]
        replace_farthest(distances[:end], places, last, last_place)


@inlined
def replace_farthest(distances: Floats, places: Ints, distance: float, place: int) -> None:
    node = 0
    while 2 * node + 1 < len(distances):
        child, other = np.uint64(2 * node + 1), np.uint64(min(2 * node + 2, len(distances) - 1))
        child += np.uint64(is_beyond(distances[other], places[other], distances[child], places[child]))
        if not is_beyond(distances[child], places[child], distance, place):
            break
        distances[np.uint64(node)], places[np.uint64(node)] = distances[child], places[child]
        node = int(np.int64(child))
    distances[node], places[node] = distance, place


@inlined
def is_beyond(distance: float, place: int, other_distance: float, other_place: int) -> bool:
    return (distance > other_distance) | ((distance == other_distance) & (place > other_place))
