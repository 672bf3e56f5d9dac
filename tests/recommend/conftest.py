import pytest

import whyfit
from tests.recommend.shops import films, people, shop


@pytest.fixture(scope="session")
def rated():
    return whyfit.recommend.train(shop(), "who", "film", "stars", "when", people(), films())


@pytest.fixture(scope="session")
def clicked():
    return whyfit.recommend.train(shop(), user="who", item="film")


@pytest.fixture(params=["rated", "clicked"])
def model(request):
    return request.getfixturevalue(request.param)
