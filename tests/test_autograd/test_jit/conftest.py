import pytest

import autograd
from autograd.jit import cache, policy, record


@pytest.fixture(autouse=True)
def no_earlier_traces():
    cache.clear()
    policy.pooled_budget.cache_clear()


@pytest.fixture
def compiled():
    """`jit`, with a check at the end of the test that nothing fell back to eager."""
    made = []

    def jit(f):
        made.append(autograd.jit(f))
        return made[-1]

    yield jit
    assert [fast.eager_reason for fast in made] == [None] * len(made)


@pytest.fixture
def traces(monkeypatch):
    """A list that grows by one with each attempt to trace."""
    made, original = [], record.record
    monkeypatch.setattr(record, "record", lambda *call: (made.append(1), original(*call))[1])
    return made
