"""The files that docs/architecture.md tells a student to read are the ones that run."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

import autograd
from autograd import Tensor, Value, no_grad
from autograd.graph import backward, value

PACKAGE = Path(autograd.__file__).parent
FIRST_SECTION = (PACKAGE.parent / "docs/architecture.md").read_text("utf-8").split("\n## ")[1]
FILES = [PACKAGE / name for name in re.findall(r"^\| \[`(.+?)`\]", FIRST_SECTION, re.MULTILINE)]


def on_values():
    x, w, b = Value(2), Value(-0.5), Value(1.0)
    y = np.tanh(x * w + b)
    loss = (y - 1) ** 2 / 2 + 0.1 * w * w
    loss.backward()
    return w.grad


def on_tensors():
    w, b = Tensor([[1.0, -0.5], [0.3, 2.0]]), Tensor([0.1, 0.2])
    y = np.tanh(np.array([[1.0, 2.0], [0.5, -1.0]]) @ w + b)
    loss = ((y - 1) ** 2).mean()
    loss.backward()
    return w.grad


def lines_run(example):
    """The (code, line number) of each distinct line of the engine that the example executes."""
    lines = set()

    def trace(frame, event, _):
        if event == "line" and PACKAGE in Path(frame.f_code.co_filename).parents:
            lines.add((frame.f_code, frame.f_lineno))
        return trace

    example()  # fills the caches
    before = sys.gettrace()
    sys.settrace(trace)
    try:
        example()
    finally:
        sys.settrace(before)
    return lines


def test_the_list_is_short():
    assert 0 < len(FILES) <= 5
    assert sum(len(path.read_text("utf-8").splitlines()) for path in FILES) <= 600


@pytest.mark.parametrize(("example", "share"), [(on_values, 0.6), (on_tensors, 0.4)])
def test_a_first_example_runs_in_the_list(example, share):
    lines = {(Path(code.co_filename), number) for code, number in lines_run(example)}
    assert sum(path in FILES for path, _ in lines) / len(lines) >= share


@pytest.mark.parametrize(
    "example",
    [
        lambda: Value(2.0) * np.float64(3),
        lambda: np.float64(3) * Value(2.0),
        lambda: Value(2.0, requires_grad=False) * Value(3.0),
        no_grad()(lambda: Value(2.0) * 3),
        lambda: np.tanh(Value(2.0)),
        lambda: autograd.dot([Value(2.0), 1.0], [3.0, Value(4.0)]),
        lambda: Tensor([1.0, 2.0])[0] * 3,
    ],
)
def test_one_function_makes_a_scalar_node(example):
    assert value.record.__code__ in {code for code, _ in lines_run(example)}


@pytest.mark.parametrize("example", [on_values, on_tensors, lambda: autograd.grad(np.sin)(1.0)])
def test_there_is_one_chain_rule(example):
    assert backward.chain_rule.__code__ in {code for code, _ in lines_run(example)}
