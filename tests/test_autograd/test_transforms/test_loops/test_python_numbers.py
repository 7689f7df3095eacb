"""A compiled or batched body's numbers only stand for Python's, and must not answer otherwise."""

import functools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from autograd import grad, jit, scan, vmap, while_loop
from autograd.jit import EagerWarning

DOSES = {1: 10.0, 3: 30.0}


def by_value(day):
    match day:
        case 1 | 3:
            return 1.0
    return 0.0


def by_class(day):
    match day:
        case int():
            return 1.0
    return 0.0


def by_catching(day):
    try:
        return 1 / (day - 2.0)
    except ZeroDivisionError:
        return 0.0


LOOKUPS = {
    "dict": lambda day: DOSES.get(day, 0.0),
    "set": lambda day: float(day in {1, 3}),
    "tuple as key": lambda day: {(1, "am"): 5.0}.get((day, "am"), 0.0),
    "list": lambda day: float(day in [1, 3]),
    "range": lambda day: float(day in range(1, 3)),
    "index": lambda day: [4, 2, 0, 1, 3].index(day),
    "cache": functools.lru_cache(lambda day: 2.0 * day),
    "match": by_value,
}
QUESTIONS = {
    "isinstance": lambda day: 1.0 if isinstance(day, int) else 0.0,
    "class pattern": by_class,
    "type": lambda day: 1.0 if type(day) is int else 0.0,
    "isscalar": lambda day: 1.0 if np.isscalar(day) else 0.0,
    "hasattr": lambda day: 0.0 if hasattr(day, "__len__") else 1.0,
    "sum of bools": lambda day: (day > 1) + (day > 2),
    "negative power": lambda day: 2 ** (2 - day),
    "huge power": lambda day: 1e-30 * (day + 1) ** 40,
    "caught division": by_catching,
}


def total_over_days(f, x):
    return scan(lambda c, _: ((c[0] + 1, c[1] + x * f(c[0])), None), (0, 0.0), length=5)[0][1]


@pytest.mark.parametrize("name", LOOKUPS | QUESTIONS)
def test_a_counter_acts_as_an_int(name):
    f = (LOOKUPS | QUESTIONS)[name]
    total, want = functools.partial(total_over_days, f), sum(map(f, range(5)))
    assert_allclose([jit(total, quiet=True)(1.0), jit(grad(total), quiet=True)(1.0)], want)


@pytest.mark.filterwarnings("ignore:Bitwise inversion")
def test_the_inverse_of_a_python_bool():
    with pytest.warns(EagerWarning, match="np.logical_not"):
        assert jit(functools.partial(total_over_days, lambda day: ~(day > 1)))(1.0) == -8


@pytest.mark.parametrize(
    "f", [lambda n: 6 // (n - 2), lambda n: 6 % (n - 2), lambda n: 6 / (n - 2)]
)
def test_ints_divided_by_zero_raise(f):
    with pytest.raises(ZeroDivisionError):
        jit(functools.partial(total_over_days, f))(1.0)


def test_rows_as_keys():
    def f(days):
        return scan(lambda c, day: (c, DOSES.get(day, 0.0)), None, days)[1]

    with pytest.warns(EagerWarning, match="dict key"):
        assert_array_equal(jit(f)(np.arange(4)), [0, 10, 0, 30])


@pytest.mark.parametrize("wrap", [lambda f: f, jit], ids=["plain", "jit"])
@pytest.mark.parametrize("name", LOOKUPS)
def test_a_batch_cannot_be_looked_up(wrap, name):
    with pytest.raises(TypeError, match=r"under vmap.*(numpy.take|np.where)"):
        wrap(vmap(LOOKUPS[name]))(np.arange(4))


def next_term(x, state):
    n, factorial, total = state
    return n + 1, factorial * (n + 1), total + x**n / factorial


@pytest.mark.parametrize("terms", [25, 150])
def test_a_factorial_does_not_wrap(terms):
    def exp(x):
        return scan(lambda state, _: (next_term(x, state), None), (0, 1, 0.0), length=terms)[0][2]

    with pytest.warns(EagerWarning, match="64 bits"):
        assert_allclose(jit(exp)(8.0), math.exp(8), rtol=2e-6)


@pytest.mark.parametrize("wrap", [lambda f: f, functools.partial(jit, quiet=True)])
def test_nor_does_it_while_examples_end_one_by_one(wrap):
    def series(x):
        step = functools.partial(next_term, x)
        return while_loop(lambda state: x ** state[0] / state[1] > 1e-12, step, (0, 1, 0.0))

    xs = [0.01, 8.0, 1.0]
    terms, factorials, sums = wrap(vmap(series))(np.array(xs))
    counts = [next(n for n in range(99) if x**n / math.factorial(n) <= 1e-12) for x in xs]
    assert_array_equal(terms, counts, strict=True)
    assert_allclose(factorials, [float(math.factorial(n)) for n in counts])
    assert_allclose(sums, np.exp(xs))


def test_an_int_that_outgrows_64_bits_in_a_later_call_or_after_the_loop():
    def power_above(x):
        return while_loop(lambda n: n < x, lambda n: n * 10, 1)

    fast, squared = jit(power_above), jit(lambda x: power_above(x) ** 2, quiet=True)
    assert (fast(5e17), squared(50.0), squared.eager_reason) == (10**18, 10**4, None)
    assert squared(5e14) == 10**30
    with pytest.warns(EagerWarning, match="64 bits"):
        assert fast(5e24) == 10**25
    constant = jit(lambda x: x * scan(lambda n, _: (n * 10, None), 1, length=15)[0] ** 2)
    assert constant(1.0) == 1e30


def test_ints_that_fit_are_compiled():
    def last(x):
        return scan(lambda n, _: ((n * 1103515245 + 12345) % 2**31, x * n), 1, length=900)[1][-1]

    assert jit(last)(1.0) == last(1.0)


def test_a_counter_widens_no_float32():
    def step(state, x):
        return (state[0] + 1, state[1] + x * state[0] + x * (0.5 * state[0])), None

    total = jit(lambda xs: scan(step, (0, 0), xs)[0][1])(np.ones(4, np.float32))
    assert_array_equal(total, np.float32(9), strict=True)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    "f",
    [
        lambda rows: scan(lambda total, x: (total + x, None), 0, rows)[0],
        lambda rows: scan(lambda n, x: (n + 1, 2 * np.maximum(n, x)), 1, rows)[1],
        lambda rows: rows * while_loop(lambda n: n < rows[2], lambda n: n + 1, 0),
    ],
)
def test_nor_a_narrow_integer(f):
    rows = np.array([200, 100, 7], np.uint8)
    with pytest.warns(EagerWarning, match="narrower integer"):
        assert_array_equal(jit(f)(rows), f(rows), strict=True)
    assert_array_equal(jit(f)(rows.astype(int)), f(rows.astype(int)))
