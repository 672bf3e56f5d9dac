import pytest

import whyfit
from tests.tables import customers


@pytest.fixture(scope="session")
def classifier():
    return whyfit.train(customers(), "churn", drop="spend")


@pytest.fixture(scope="session")
def regressor():
    return whyfit.train(customers(), "spend", drop="churn")


@pytest.fixture
def read(tmp_path):
    """Write text or bytes to a file, and read it as a table."""

    def read(content, **options):
        path = tmp_path / "table"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return whyfit.read_table(path, **options)

    return read
