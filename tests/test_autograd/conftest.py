import pytest

import autograd
from tests.test_autograd import programs


@pytest.fixture
def random_program():
    """`random_program(seed)` gives a function and three arguments for it."""
    return programs.random_program


@pytest.fixture(params=["eager", "jit"])
def run(request):
    """`run(f, *args)` calls f plainly, or replays its compiled program."""

    def replay(f, *args):
        fast = autograd.jit(f, quiet=True)
        fast(*args)
        result = fast(*args)
        assert fast.eager_reason is None
        return result

    return replay if request.param == "jit" else lambda f, *args: f(*args)
