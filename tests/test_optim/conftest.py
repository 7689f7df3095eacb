import pytest

from autograd.jit import policy


@pytest.fixture
def uncompiled(monkeypatch):
    """Nothing compiles by itself."""
    monkeypatch.setattr(policy, "patience", lambda ops, entries: 10**9)


@pytest.fixture
def eager_to_compile(monkeypatch):
    """Whatever compiles by itself does so at once."""
    monkeypatch.setattr(policy, "patience", lambda ops, entries: 1)
