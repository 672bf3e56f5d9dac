"""Items that come soon after an item."""

from functools import partial

import numpy as np

from whyfit.core.arrays import Ints, Singles
from whyfit.core.errors import check_whole
from whyfit.core.kernel import kernel
from whyfit.learners.links.counting import Tally, keep_strongest, meet, strongest
from whyfit.learners.lists import Lists, Members

_PRIOR = 10  # occurrences without a follower, so that one chance sequence makes no strong link


def fit_followers(lists: Lists, window: int = 20, n_links: int = 100) -> Lists:
    """An item that comes `gap` places after another, up to `window`, adds `1 / sqrt(gap)` to the link from that one.

    An item's links are then divided by how often it occurs, plus 10.
    """
    check_whole("window", window, 1)
    places = Lists.of(lists.members, np.arange(len(lists.members)), lists.values, lists.n_members, len(lists.members))
    ends = np.repeat(lists.starts[1:].astype(np.int32), lists.sizes)
    decay = np.arange(1, 1 + min(window, lists.sizes.max(initial=0)), dtype=np.float32) ** np.float32(-0.5)
    fill = partial(_fill, lists.members, ends, places.starts, places.members, decay)
    return strongest(lists.n_members, n_links, fill)


@kernel
def _fill(
    items: Members,
    ends: Members,  # of each pair's list
    starts: Ints,
    places: Members,  # of each item's pairs
    decay: Singles,
    tally: Tally,
    first: int,
    members: Members,
    values: Singles,
) -> None:
    for row in range(len(members)):
        own, n_met = places[starts[first + row] : starts[first + row + 1]], 0
        share = np.float32(1 / (len(own) + _PRIOR))
        for place in own:
            for gap in range(min(len(decay), ends[place] - place - 1)):
                n_met = meet(tally, n_met, items[place + 1 + gap], share * decay[gap])
        keep_strongest(tally, n_met, first + row, members[row], values[row])
