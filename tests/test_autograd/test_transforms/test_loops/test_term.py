"""The loop term by itself, in registers and on the tape, against loops written in NumPy."""

import types

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from autograd.jit.executable import evaluate
from autograd.jit.native import registers
from autograd.jit.program.loop import build_loop
from autograd.jit.program.simplify import Builder
from autograd.jit.program.terms import BOOL, FLOAT, INT, Program
from autograd.jit.program.translate import PythonCall

rng = np.random.default_rng(0)


@pytest.fixture(autouse=True, params=["registers", "tape"])
def form(request, monkeypatch):
    if request.param == "tape":
        monkeypatch.setattr(registers, "MAX_WORK", 0)


def run(make, *arrays):
    build = Builder()
    inputs = {build.unique("input", (), np.shape(x), np.result_type(x), "x"): x for x in arrays}
    outputs = make(build, *inputs)
    return evaluate(Program(build.terms, outputs), inputs)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("turns", [0, 1, 6, 9])
def test_carries_that_trade_places_rows_and_stacks(reverse, turns):
    def make(build, n, a, b, xs, w):
        def turn(carries, rows):
            scale = build.elementwise("exp", w)
            new = build.elementwise("+", build.elementwise("*", carries[0], scale), rows[0])
            total = build.reduce("sum", new, (0, 1), ())
            return [build.transpose(carries[1], (1, 0)), new], [total, carries[0], w]

        return build_loop(build, turn, n, [a, b], [build.transpose(xs, (2, 0, 1))], 9, reverse)

    a, b, xs, w = (rng.normal(size=shape) for shape in [(2, 2), (2, 2), (2, 2, 9), (2,)])
    got = run(make, turns, a, b, xs, w)
    for i in range(turns)[:: -1 if reverse else 1]:
        new = a * np.exp(w) + xs[..., i]
        for stack, row in zip(got[2:], [new.sum(), a, w], strict=True):
            assert_allclose(stack[i], row)
        a, b = b.T, new
    assert_allclose(got[:2], [a, b])


def test_a_while_loop_inside_a_loop():
    def make(build, xs):
        one, half = build.constant(1.0), build.constant(0.5)

        def halve(carries, _):
            x, count = build.elementwise("*", carries[1], half), carries[2]
            goes_on = build.elementwise(">", x, one, dtype=BOOL)
            return [goes_on, x, build.elementwise("+", count, build.constant(1, INT))], []

        def turn(carries, rows):
            init = [build.elementwise(">", rows[0], one, dtype=BOOL), rows[0], carries[0]]
            _, x, count = build_loop(build, halve, build.constant(99), init, [], 0, False, True)
            return [count], [x]

        return build_loop(build, turn, build.constant(4), [build.constant(0)], [xs], 4)

    count, rests = run(make, np.array([0.5, 3.0, 1024.0, 1.0]))
    assert count == 12
    assert_array_equal(rests, [0.5, 0.75, 1, 1])


def test_a_guard_in_any_turn_ends_the_run():
    def make(build, xs):
        def turn(carries, rows):
            build.guard(build.elementwise(">", rows[0], build.constant(0.0), dtype=BOOL), True)
            return [], rows

        return build_loop(build, turn, build.constant(3), [], [xs], 3)

    assert_array_equal(run(make, np.array([1.0, 2, 3]))[0], [1, 2, 3])
    assert run(make, np.array([1.0, 2, -3])) is None


def test_a_call_with_two_results_inside_nested_loops():
    op = types.SimpleNamespace(name="split")
    op.compute = lambda values, params: (np.sort(values[0]), np.ptp(values[0]))

    def make(build, xs):
        def inner(carries, rows):
            call = PythonCall(op, {}, (False,), [((5,), FLOAT), ((), FLOAT)])
            ordered, spread = build.several("call", rows, call)
            return [build.elementwise("+", carries[0], spread)], [ordered]

        def outer(carries, rows):
            total, ordered = build_loop(build, inner, build.constant(4), carries, rows, 4)
            return [total], [ordered]

        return build_loop(build, outer, build.constant(3), [build.constant(0.0)], [xs], 3)

    xs = rng.normal(size=(3, 4, 5))
    total, ordered = run(make, xs)
    assert_allclose(total, np.ptp(xs, axis=2).sum())
    assert_array_equal(ordered, np.sort(xs))
