"""State that no name in the traced code points to, and questions that expose a stand-in."""

import collections
import functools
import operator
import os
import random
import sys
import types
import weakref

import numpy as np
import pytest

from autograd import Tensor, Value, grad, jit


def test_isinstance_and_hasattr_see_the_plain_argument(compiled):
    def f(x):
        return x * (2 if isinstance(x, float | np.ndarray) else 7) + hasattr(x, "backward")

    fast = compiled(f)
    assert (fast(1.0), fast(np.ones(1)), fast(Value(1.0)).item()) == (2, 2, 8)
    assert compiled(grad(f))(1.0) == 7
    assert not {"isinstance", "hasattr"} & globals().keys()


@pytest.mark.parametrize(
    "f",
    [
        lambda x, labels: x in {1.0, 2.0},
        lambda x, labels: {1.0: 5.0}.get(x, 0.0),
        lambda x, labels: x / len(set(labels)),
        lambda x, labels: x * max(collections.Counter(labels).values()),
        lambda x, labels: 2 * x if np.isscalar(x) else x,
    ],
)
def test_numbers_are_looked_up_by_value(f):
    fast = jit(f, quiet=True)
    for args in ((1.0, np.array([0, 0, 1])), (3.0, np.array([2, 2, 2]))):
        assert fast(*args) == f(*args)
    assert Value.__hash__ is object.__hash__


def test_nodes_remain_keys(compiled):
    w = Value(2.0)
    rates = {w: 3.0}
    assert compiled(lambda x: x * rates.get(w))(2.0) == 6


@pytest.mark.parametrize("as_argument", [False, True])
def test_freezing_a_parameter_inside(as_argument):
    w = Value(2.0)

    def f(p=w):
        (p * Value(3.0)).backward()
        p.requires_grad = False

    fast = jit(f, quiet=True)
    for expected in (3, 0, 0):
        w.grad = None
        fast(w) if as_argument else fast()
        assert (w.grad, w.requires_grad) == (expected, False)


def test_attributes_of_a_tensor_subclass(compiled):
    class Scaled(Tensor):
        pass

    w = Scaled([1.0])
    captured, given = compiled(lambda: w * w.scale), compiled(lambda p: p * p.scale)
    for w.scale in (2.0, 7.0):
        assert captured().item() == given(w).item() == w.scale


def test_the_closure_of_an_operator(compiled):
    class Gain:
        def __mul__(self, x):
            return k * x

    gain = Gain()
    fast = compiled(lambda x: gain * x)
    for k in (2.0, 7.0):
        assert fast(1.0) == k


def test_a_view_of_a_dict(compiled):
    weights = {"a": 2.0}
    values = weights.values()
    fast = compiled(lambda x: x * sum(values))
    for weights["a"] in (2.0, 7.0):
        assert fast(1.0) == weights["a"]


def test_an_attribute_of_a_function_argument(compiled):
    def g():
        pass

    fast = compiled(lambda g, x: g.k * x)
    for g.k in (2.0, 7.0):
        assert fast(g, 1.0) == g.k


def test_a_draw_that_only_c_code_makes():
    draw = functools.partial(random.Random(0).random)
    fast, same = jit(lambda x: x * draw(), quiet=True), random.Random(0)
    assert [fast(1.0) for _ in range(3)] == [same.random() for _ in range(3)]


def test_a_named_tuple_is_not_constructed_twice(compiled):
    class Doubled(collections.namedtuple("Doubled", "a")):
        def __new__(cls, a):
            return super().__new__(cls, 2 * a)

    assert compiled(lambda t: Doubled(t.a))(Doubled(1.0)).a == 4


def test_code_that_is_reloaded_in_place(compiled):
    scope = {}
    exec("def old(x): return 2 * x\ndef new(x): return 7 * x", scope)
    fast = compiled(scope["old"])
    assert fast(1.0) == 2
    scope["old"].__code__ = scope["new"].__code__
    assert fast(1.0) == 7


@pytest.mark.parametrize(
    "statement", ["from .settings import K", "import lazy_package.settings as s; K = s.K"]
)
def test_a_module_imported_inside_the_function(compiled, tmp_path, monkeypatch, statement):
    package = tmp_path / "lazy_package"
    package.mkdir()
    (package / "settings.py").write_text("K = 2.0")
    (package / "__init__.py").write_text(f"def f(x):\n    {statement}\n    return K * x")
    monkeypatch.syspath_prepend(tmp_path)
    try:
        fast = compiled(__import__("lazy_package").f)
        assert fast(1.0) == 2
        sys.modules["lazy_package.settings"].K = 7.0
        assert fast(1.0) == 7
    finally:
        del sys.modules["lazy_package"], sys.modules["lazy_package.settings"]


@pytest.mark.parametrize("way", ["weakref", "attrgetter", "match", "inherited", "module"])
def test_indirect_ways_to_an_attribute(compiled, way):
    class Base:
        k = 2.0

    class Settings(Base):
        pass

    settings, module = Settings(), types.ModuleType("settings")
    if way != "inherited":
        settings.k = 2.0
    reference, get = weakref.ref(settings), operator.attrgetter("k")

    def matched(x):
        match settings:
            case Settings(k=k):
                return k * x

    f, owner = {
        "weakref": (lambda x: reference().k * x, settings),
        "attrgetter": (lambda x: get(settings) * x, settings),
        "match": (matched, settings),
        "inherited": (lambda x: settings.k * x, Settings),
        "module": (lambda x: getattr(module, "k", 2.0) * x, module),
    }[way]
    fast = compiled(f)
    assert fast(1.0) == 2
    owner.k = 7.0
    assert fast(1.0) == 7


def test_an_environment_variable(compiled, monkeypatch):
    fast = compiled(lambda x: x * float(os.environ["GAIN"]))
    for gain in (2, 7):
        monkeypatch.setenv("GAIN", str(gain))
        assert fast(1.0) == gain


def test_the_closure_of_a_cached_function():
    gain = functools.cache(lambda: k)
    fast = jit(lambda x: x * gain(), quiet=True)
    for k in (2.0, 7.0):
        gain.cache_clear()
        assert fast(1.0) == k


def test_an_error_that_only_a_stand_in_raises():
    table = {1.0: 5.0}

    def remainder(x):
        try:
            return x % 2
        except TypeError:
            return -1.0

    def looked_up(x):
        try:
            return table[x]
        except KeyError:
            return -1.0

    before = sys.gettrace()
    assert (jit(remainder, quiet=True)(3.5), jit(looked_up, quiet=True)(1.0)) == (1.5, 5)
    assert sys.gettrace() is before


def test_a_handler_that_is_not_used_compiles(compiled):
    def f(x):
        try:
            return np.exp(x).sum()
        except TypeError:
            return -1.0

    assert compiled(grad(f))(np.zeros(2)).tolist() == [1, 1]


def test_a_numpy_float_widens_a_float32_array(compiled):
    args = np.float64(1e60), np.ones(2, np.float32)
    for f in (lambda k, x: (k / 2) * x, grad(lambda k, x: (1 / k * x).sum(), 1)):
        np.testing.assert_array_equal(compiled(f)(*args), f(*args), strict=True)


@pytest.mark.parametrize("as_argument", [False, True])
def test_a_parameter_changed_in_place_and_read_by_another_name(as_argument):
    w = Tensor([5.0])
    data = w.data

    def step(array):
        w.data -= 1
        return 2 * array

    fast = jit(step if as_argument else lambda _: step(data), quiet=True)
    assert [fast(data if as_argument else None).item() for _ in range(2)] == [8, 6]


@pytest.mark.parametrize("node_is_argument", [False, True])
def test_an_argument_that_becomes_a_parameters_array_after_tracing(node_is_argument):
    w = Tensor([5.0, 7.0])

    def step(node, array):
        node.data -= 1
        return array.sum()

    fast = jit(step if node_is_argument else lambda _, array: step(w, array), quiet=True)
    node = w if node_is_argument else None
    assert fast(node, np.ones(2)) == 2
    assert [fast(node, w.data), fast(node, w.data[::-1])] == [3 + 5, 2 + 4]


def test_a_node_argument_whose_array_is_also_captured():
    w = Tensor([5.0])
    data = w.data

    def step(node):
        node.data -= 1
        return node.data * data

    fast = jit(step, quiet=True)
    assert [fast(node).item() for node in (Tensor([3.0]), w, w)] == [2 * 5, 4 * 4, 3 * 3]


@pytest.mark.parametrize("rest", [[3], ["a"], [3] * 40])
def test_a_captured_int_replaced_by_an_equal_node(compiled, rest):
    factors = [2, *rest]
    fast = compiled(lambda x: (x * factors[0]).backward())
    x = Value(5.0)
    fast(x)
    factors[0] = Value(2.0)
    fast(x)
    assert factors[0].grad == 5
