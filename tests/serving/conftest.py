import json
from pathlib import Path

import pytest

from tests.tables import customers

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="session")
def saved():
    """The path of a stored model, by its kind."""
    return lambda kind: FIXTURES / f"table_{kind}.whyfit"


@pytest.fixture
def rows():
    return json.loads(customers(80, seed=2).drop("spend", "churn").write_json())
