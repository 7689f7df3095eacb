import pytest

import autograd


@pytest.fixture
def compiled():
    """`jit`, with a check at the end of the test that nothing fell back to eager."""
    made = []

    def jit(f):
        made.append(autograd.jit(f))
        return made[-1]

    yield jit
    assert [fast.eager_reason for fast in made] == [None] * len(made)
