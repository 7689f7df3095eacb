"""Every NumPy function that we claim gives NumPy's value, shape and dtype, or raises as it does."""

import re
import zlib

import numpy as np
import pytest

import autograd as ag
from autograd.base.tree import leaves_of
from autograd.interop.table import FUNCTIONS
from tests.test_autograd.test_interop.calls import FAMILIES, SHAPES
from tests.test_autograd.test_interop.compare import (
    THOROUGH,
    assert_right_slopes,
    assert_same,
    compiled,
    outcome,
)


def written(write, x, *args):
    write(copy := x.copy(), *args)
    return copy


UFUNCS = [f.__name__ for f in FUNCTIONS if isinstance(f, np.ufunc) and f.signature is None]
CALLS = FAMILIES | {
    "UFUNCS": [
        f"{name}({arguments})"
        for name in UFUNCS
        for arguments in (["m"] if getattr(np, name).nin == 1 else ["m, v", "v, 2"])
    ]
}
NAMES = {name: getattr(np, name) for name in np.__all__ if name in vars(np)} | {
    "linalg": np.linalg,
    "spd": lambda a: (
        np.sin(a * 1.0) @ np.sin(a * 1.0).mT + np.diag([1, 2, 4]).astype((a * 1.0).dtype)
    ),
    "written": written,
    "regular": lambda a: a % 2 + 5 * np.eye(3, dtype=a.dtype),
}
DRAWS = {
    "float64": lambda rng, shape: rng.normal(0.5, 1.5, shape),
    "float32": lambda rng, shape: rng.normal(0.5, 1.5, shape).astype("f4"),
    "edges": lambda rng, shape: rng.choice([0, 0, 1, 1, -1, 2.5, np.inf, -np.inf, np.nan], shape),
    "int32": lambda rng, shape: rng.integers(-60_000, 60_000, shape, "i4"),  # products overflow
    "uint8": lambda rng, shape: rng.integers(1, 256, shape, "u1"),  # differences wrap around
    "bool": lambda rng, shape: rng.random(shape) < 0.6,
}


def prepared(call, kind):
    """The call as a function, and seeded arguments for it."""
    text = call.lstrip("~")
    letters = [x for x in SHAPES if x in compile(text, "", "eval").co_names]
    rng = np.random.default_rng(zlib.crc32(call.encode()))
    args = [np.asarray(DRAWS[kind](rng, SHAPES[letter])) for letter in letters]
    if re.search("linalg|polyfit", call):  # LAPACK's SVD may never return from an infinity
        args = [np.where(np.isinf(x), np.ones_like(x), x) for x in args]
    return eval(f"lambda {', '.join(letters)}: {text}", NAMES), args


def check_each(family, check):
    """Report all the calls that fail, and not only the first."""
    failures = []
    for call in CALLS[family]:
        try:
            check(call)
        except Exception as error:
            failures.append(f"{call}: {' '.join(repr(error).split())[:330]}")
    assert not failures, "\n".join(failures)


def test_every_function_in_the_table_is_called():
    called = set(re.findall(r"([\w.]+)[(,]", " ".join(map(" ".join, CALLS.values()))))
    functions = [eval(name, NAMES) for name in called if name.split(".")[0] in NAMES]
    assert [f for f in FUNCTIONS if f not in functions] == []


@pytest.mark.parametrize("kind", ["float64", "float32", "edges"])
@pytest.mark.parametrize("family", CALLS)
def test_on_tensors(family, kind):
    def check(call):
        f, args = prepared(call, kind)
        expected = outcome(f, *args)
        assert_same(outcome(f, *map(ag.Tensor, args)), expected)
        for place in range(len(args) if args[1:] else 0):  # one node among plain arrays
            mixed = [ag.Tensor(x) if i == place else x for i, x in enumerate(args)]
            if not call.startswith(NODE_FIRST):
                assert_same(outcome(f, *mixed), expected, f"with node {place}")

    check_each(family, check)


# NumPy looks at only some of these functions' arguments, and no array's method hands over.
NODE_FIRST = ("pad(", "full_like(", "m.", "written(", "trapezoid(m, dx")


@pytest.mark.parametrize("family", CALLS)
def test_gradients(family):
    def check(call):
        f, args = prepared(call, "float64")
        results = outcome(f, *args)
        is_defined = isinstance(results, list) and all(np.isfinite(y).all() for y in results)
        if is_defined and "float32" not in call:
            assert_right_slopes(f, args)

    check_each(family, check)


@pytest.mark.parametrize("kind", DRAWS)
@pytest.mark.parametrize("family", CALLS)
def test_compiled(family, kind):
    """Each call is compiled for one kind of data, or with STEPGRAD_THOROUGH=1 for all six."""

    def check(call):
        turn = list(DRAWS)[CALLS[family].index(call) % len(DRAWS)]
        if kind == turn or THOROUGH or (call, kind) == ("average(v, weights=v)", "int32"):
            f, args = prepared(call, kind)
            expected, (found, why_not) = outcome(f, *args), compiled(f, *args)
            if (call, kind) == ("v**2", "bool"):  # there NumPy's ** differs from its own power
                expected = [np.power(*args, 2)]
            assert_same(found, expected, slack=20 if family == "LINALG" else 1)
            if kind.startswith("float") and isinstance(expected, list) and call[0] != "~":
                is_complex = "eig" in call and any(map(np.iscomplexobj, leaves_of(f(*args))))
                assert (why_not is not None) == is_complex, why_not

    check_each(family, check)


@pytest.mark.parametrize("family", CALLS)
def test_under_vmap(family):
    def check(call):
        f, args = prepared(call, "float64")
        other = [np.asarray(x * 0.9 + 0.05) for x in args]
        results = outcome(f, *args), outcome(f, *other)
        if call[0] != "~" and not call.startswith(PLAIN_ANSWERS) and type(results[0]) is list:
            batches = map(np.stack, zip(args, other, strict=True))
            expected = list(map(np.stack, zip(*results, strict=True)))
            assert_same(outcome(ag.vmap(f), *batches), expected)

    check_each(family, check)


PLAIN_ANSWERS = ("allclose", "array_equal")  # a Python bool cannot differ between examples
