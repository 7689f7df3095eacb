import os
from pathlib import Path

import pytest

import autograd
import nn  # noqa: F401 - or collecting doctests would load its modules a second time


def pytest_collection_modifyitems(items):
    """The wrappers in `autograd.numpy` show NumPy's docstrings, whose examples are not ours."""
    items[:] = [
        item
        for item in items
        if not (item.name.startswith("autograd.numpy") and item.dtest.lineno is None)
    ]


@pytest.fixture(autouse=True)
def seeded():
    autograd.seed(int(os.environ.get("STEPGRAD_SEED", "0")))


@pytest.fixture
def data_dir():
    """The folder of real data sets."""
    folder = os.environ.get("STEPGRAD_DATA")
    if not folder:
        pytest.skip("STEPGRAD_DATA is not set")
    return Path(folder)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")
