import multiprocessing

import numpy as np
import pytest

from whyfit.core import threads


def test_each_keeps_the_order_and_may_nest():
    with threads.limit(4):
        results = threads.each(lambda i: threads.each(lambda j: (i, j, threads.count()), range(2)), range(9))
    assert results == [[(i, j, 1) for j in range(2)] for i in range(9)]


@pytest.mark.parametrize("failing", range(4))
def test_an_error_in_any_item_reaches_the_caller(failing):
    with threads.limit(2), pytest.raises(ZeroDivisionError):
        threads.each(lambda i: 1 / (i - failing), range(4))


@pytest.mark.parametrize("n_items", [0, 1, 2, 1001])
def test_blocks_cover_each_item_once(n_items):
    visits = np.zeros(n_items)
    with threads.limit(3):
        threads.for_blocks(lambda start, stop: np.add.at(visits, np.arange(start, stop), 1), n_items, 1e6)
    assert (visits == 1).all()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_the_pool_works_in_a_forked_child():
    threads.submit(int).result()
    child = multiprocessing.get_context("fork").Process(target=lambda: threads.submit(int).result(timeout=20))
    child.start()
    child.join()
    assert child.exitcode == 0
