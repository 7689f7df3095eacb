"""Only what is known to be safe compiles. Everything else gives the plain call's result too."""

import builtins
import collections
import contextvars
import dataclasses
import datetime
import enum
import functools
import io
import logging
import math
import numbers
import operator
import sys
import threading
import time
import types
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import autograd
import nn
import optim
from autograd import Tensor, Value, grad, jit, no_grad
from autograd.jit.capture import watch


def module_from(text, **names):
    module = types.ModuleType("scratch")
    vars(module).update(names, np=np)
    exec(text, vars(module))
    return module


def outcome(f, *args):
    try:
        return f(*args)
    except Exception as error:
        return type(error)


# State that no guard can see


@pytest.mark.parametrize("cache", [functools.cache, functools.lru_cache(2)])
def test_minimize_on_data_behind_a_cache(cache):
    data = {}
    load = cache(module_from("def read(): return data['y'].copy()", data=data).read)

    def loss(p):
        return ((p - load()) ** 4 + (p - load()) ** 2).sum()

    for k in range(25):
        data["y"] = np.array([k, 2.0 * k + 1])
        load.cache_clear()
        load()
        assert_allclose(optim.minimize(loss, [-30.0, 70.0]).x, data["y"], atol=1e-5)


def hidden_numbers():
    """Each reads a number, and comes with the way to change it."""
    box, local, variable = [2.0], threading.local(), contextvars.ContextVar("k")
    cached, text, buffer = functools.cache(lambda: box[0]), io.StringIO(), bytearray(1)
    masked, holder = np.ma.array([1.0, 1.0]), types.ModuleType("held_by_name")
    through_c = np.frompyfunc(lambda _: box[0], 1, 1)
    sys.modules["held_by_name"] = holder

    class Hidden(np.ndarray):
        pass

    array, record = np.ones(1).view(Hidden), np.zeros(1, [("k", float)])[0]
    in_box = functools.partial(box.__setitem__, 0)
    return {
        "cache": (cached, lambda k: (in_box(k), cached.cache_clear(), cached())),
        "thread-local": (lambda: local.k, lambda k: setattr(local, "k", k)),
        "context variable": (lambda: variable.get(), variable.set),
        "text": (lambda: float(text.getvalue()), lambda k: (text.seek(0), text.write(str(k)))),
        "bytes": (lambda: buffer[0], lambda k: buffer.__setitem__(0, int(k))),
        "mask": (
            lambda: float(masked.sum()),
            lambda k: masked.__setitem__(0, k if k > 2 else np.ma.masked),
        ),
        "array's attribute": (lambda: array.k, lambda k: setattr(array, "k", k)),
        "record": (lambda: float(record["k"]), lambda k: record.__setitem__("k", k)),
        "ufunc": (lambda: through_c(0), in_box),
        "sys.modules": (lambda: sys.modules["held_by_name"].k, lambda k: setattr(holder, "k", k)),
        "globals()": (lambda: globals()["HIDDEN"], lambda k: globals().update(HIDDEN=k)),
        "eval": (lambda: eval("HIDDEN"), lambda k: globals().update(HIDDEN=k)),
        "format": (lambda: float("{0.k}".format(holder)), lambda k: setattr(holder, "k", k)),  # noqa: UP030, UP032
        "methodcaller": (
            lambda: operator.methodcaller("f")(holder),
            lambda k: setattr(holder, "f", k.__abs__),
        ),
        "getattr by reference": (
            lambda: next(map(getattr, [holder], ["k"])),
            lambda k: setattr(holder, "k", k),
        ),
        "recursion limit": (
            lambda: sys.getrecursionlimit() / 1,
            lambda k: sys.setrecursionlimit(993 + int(k)),
        ),
    }


@pytest.mark.parametrize("way", hidden_numbers())
def test_a_number_that_is_hidden(way):
    read, write = hidden_numbers()[way]
    fast = jit(lambda x: x * read(), quiet=True)
    for k in (2.0, 2.0, 7.0):
        write(k)
        assert fast(1.0) == read()


@pytest.mark.parametrize(
    "clock",
    [
        functools.partial(time.perf_counter_ns),
        lambda: next(iter(time.perf_counter_ns, 0)),
        lambda: collections.defaultdict(time.perf_counter_ns)[0],
        lambda: datetime.datetime.now().timestamp(),
    ],
)
def test_a_clock_that_only_c_code_reads(clock):
    fast = jit(lambda x: x * clock(), quiet=True)
    assert len({(time.sleep(0.02), fast(1.0))[1] for _ in range(3)}) == 3


def test_effects_that_only_c_code_has(capsys):
    fast = jit(lambda x: (list(map(print, "a")), x)[1], quiet=True)
    assert [fast(1.0), fast(2.0), capsys.readouterr().out] == [1, 2, "a\na\n"]
    fast = jit(lambda x: (np.seterr(over="ignore"), x)[1], quiet=True)
    for _ in range(2):
        with np.errstate(over="warn"):
            fast(1.0)
            assert np.geterr()["over"] == "ignore"


def test_logging_goes_on(caplog):
    log = logging.getLogger("traced")
    fast = jit(lambda x: (log.info("step"), x)[1], quiet=True)
    for level in (logging.ERROR, logging.ERROR, logging.INFO, logging.INFO):
        with caplog.at_level(level, "traced"):
            fast(1.0)
    assert caplog.messages == ["step"] * 2


# Names that come to mean something else


def test_a_global_that_comes_to_hide_a_built_in(compiled, monkeypatch):
    module = module_from("def f(x): return abs(x) + divmod(7, 2)[0]")
    fast = compiled(module.f)
    assert fast(-1.0) == 4
    module.abs = lambda x: 10 * x
    assert fast(-1.0) == -7
    del module.abs
    assert fast(-1.0) == 4
    monkeypatch.setattr(
        builtins, "divmod", lambda a, b, real=divmod: real(a, b) if a != 7 else (0, 0)
    )
    assert fast(-1.0) == 1


def test_two_modules_with_the_same_text(compiled):
    first, second = (module_from("def f(x): return K * x", K=k) for k in (2.0, 3.0))
    twin = types.FunctionType(first.f.__code__, {"K": 5.0})
    fast = compiled(lambda x: first.f(x) + second.f(x) + twin(x))
    assert fast(1.0) == 10
    second.K = 4.0
    assert fast(1.0) == 11
    twin.__globals__["K"] = 6.0
    assert fast(1.0) == 12


@pytest.mark.parametrize(
    "where",
    [
        "subclass",
        "class",
        "base",
        "instance",
        "__class__",
        "property",
        "function",
        "numpy",
        "node",
        "operator",
    ],
)
def test_a_method_or_function_that_is_replaced(compiled, monkeypatch, where):
    class Mine(nn.Tanh):
        gain = 1.0

    layer, w = Mine(), Tensor([0.5])
    layer.spare, layer.shift = 0, 0.25

    def f(x):
        return nn.mse_loss(layer(w * x).exp() - layer.shift, np.cos(x)) * layer.gain

    def double(self, x=None):
        return 2 * x

    fast, x = compiled(f), np.ones(1)
    before = fast(x).item()
    if where == "instance":
        del layer.spare  # so that it has as many attributes as before
    monkeypatch.setattr(
        *{
            "subclass": (Mine, "forward", double),
            "class": (nn.Tanh, "forward", double),
            "base": (nn.Module, "__call__", double),
            "instance": (layer, "forward", lambda x: 2 * x),
            "__class__": (layer, "__class__", type("Other", (nn.ReLU,), {"gain": 1.0})),
            "property": (Mine, "shift", property(lambda self: 3.0)),
            "function": (nn, "mse_loss", nn.l1_loss),
            "numpy": (np, "cos", np.sin),
            "node": (Tensor, "exp", Tensor.sin),
            "operator": (Tensor, "__sub__", Tensor.__add__),
        }[where],
        raising=False,
    )
    assert before != fast(x).item() == pytest.approx(f(x).item(), rel=1e-14)


def test_a_method_that_the_user_gives_to_value(compiled, monkeypatch):
    fast = compiled(grad(lambda x: x.scaled()))
    monkeypatch.setattr(Value, "scaled", lambda self: k * self, raising=False)
    for k in (2.0, 7.0):
        assert fast(1.0) == k


def test_a_class_attribute_that_is_set_inside():
    class Counter:
        calls = 0

    def f(x):
        Counter.calls += 1
        return x * Counter.calls

    fast = jit(f, quiet=True)
    assert [fast(1.0) for _ in range(3)] == [1, 2, 3]


def test_a_label_that_is_read(compiled):
    w = Value(2.0, "bias")
    captured, given = (compiled(lambda p=w: p * len(p.label)) for _ in range(2))
    for w.label in ("bias", "weight"):
        assert captured().item() == given(w).item() == 2 * len(w.label)


@pytest.mark.parametrize("rest", [[], [3], ["a"], [3] * 40, [3.0] * 40])
@pytest.mark.parametrize("kind", [list, lambda items: dict(enumerate(items))])
def test_true_is_not_one(compiled, kind, rest):
    keys, table = kind([1, *rest]), np.array([2.0, 7.0])
    fast = compiled(lambda x: x * table[keys[0]].sum())
    assert fast(1.0) == 7
    keys[0] = True
    assert fast(1.0) == 9


# Questions that a stand-in could answer otherwise


def guarded_division(x):
    try:
        return 1 / x
    except ZeroDivisionError:
        return 0.0


def guarded_power(x):
    try:
        return 10.0**x
    except OverflowError:
        return -1.0


def strict(x):
    try:
        with np.errstate(divide="raise"):
            return np.log(x + 0 * np.ones(1))[0]
    except FloatingPointError:
        return -1.0


def matched(x):
    match x:
        case float():
            return x
    return -x


@functools.singledispatch
def dispatched(x):
    return -x


dispatched.register(float, lambda x: x)

QUESTIONS = [
    *(guarded_division, guarded_power, strict, matched, dispatched),
    lambda x: 1 / x,
    lambda x: x**-1,
    lambda x: x**0.5,
    lambda x: x if type(x) is float else -x,
    lambda x: x if type(x + 1) in (float, int) else -x,
    lambda x: x if x.__class__ is float else -x,
    lambda x: x if next(map(type, [x])) is float else -x,
    lambda x: x if isinstance(x, Value | Tensor) else -x,
    lambda x: x if isinstance(x, autograd.graph.node.Node) else -x,
    lambda x: x if isinstance(x, numbers.Real) else -x,
    lambda x: x if isinstance(x > 0, bool) else -x,
    lambda x: x if isinstance(np.sin(x), np.floating) else -x,
    lambda x: (np.sin(x) * np.ones(1, np.float32))[0],
    lambda x: x if isinstance(x, collections.abc.Iterable) else -x,
    lambda x: x if hasattr(x, "shape") else -x,
    lambda x: x if hasattr(x, "is_integer") else -x,
    lambda x: x if hasattr(x, "__len__") else -x,
    lambda x: x * getattr(x, "ndim", 5),
    lambda x: getattr(x, "real", 5.0),
    lambda x: x if (x > 0) is True else -x,
    lambda x: x if np.isscalar(x) else -x,
    lambda x: x * len(f"{x}"),
]


@pytest.mark.parametrize("f", QUESTIONS)
@pytest.mark.parametrize("order", [1, -1])
def test_a_float_behaves_as_a_float(f, order):
    fast = jit(f, quiet=True)
    for x in [2.0, 3.0, 0.0, -2.0, 400.0][::order]:
        got, want = outcome(fast, x), outcome(f, x)
        assert got is want if isinstance(want, type) else got == pytest.approx(want, rel=1e-13)


def test_numpy_is_set_to_raise_after_tracing():
    fast = jit(lambda x: np.log(x), quiet=True)
    assert fast(np.ones(1)) == 0
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        fast(np.zeros(1))
    with np.errstate(all="ignore"):
        assert (fast(np.zeros(1)), fast.eager_reason) == (-np.inf, None)


def strict_gamma(x):
    with special.errstate(all="raise"):
        return special.gammaln(x)


def test_scipy_is_set_to_raise_or_warn():
    fast, inside = jit(special.gammaln, quiet=True), jit(strict_gamma, quiet=True)
    assert (fast(-1.0), fast.eager_reason, inside(1.0)) == (np.inf, None, 0)
    with special.errstate(all="raise"), pytest.raises(special.SpecialFunctionError):
        fast(-1.0)
    with special.errstate(singular="warn"), pytest.warns(special.SpecialFunctionWarning):
        fast(-1.0)
    with pytest.raises(special.SpecialFunctionError):
        inside(-1.0)


def test_a_change_of_scipys_settings_happens_in_each_call():
    fast = jit(lambda x: (special.seterr(singular="raise"), x)[1], quiet=True)
    for _ in range(2):
        with special.errstate(singular="ignore"):
            fast(1.0)
            assert special.geterr()["singular"] == "raise"


@pytest.mark.parametrize("values", [np.linalg.eigvals, lambda m: np.linalg.eig(m).eigenvalues])
def test_eigenvalues_are_complex_if_numpys_are(values):
    def roots(m):
        return np.sqrt(values(-m))

    m = np.array([[3, 1], [0.5, 4]])
    with np.errstate(invalid="ignore"):
        assert_allclose(jit(roots, quiet=True)(m), roots(m), strict=True)


def test_a_division_compiles(compiled):
    assert [compiled(guarded_division)(x) for x in (2.0, 4.0)] == [0.5, 0.25]


def test_whether_two_arrays_are_one():
    a, b = np.ones(1), np.ones(1)
    for f in (lambda x, y: x if x is y else -x, lambda x, y: x if id(y) == id(a) else -x):
        fast = jit(f, quiet=True)
        assert [fast(a, y)[0] for y in (b, a, b)] == [-1, 1, -1]


def test_an_error_in_a_users_op_reaches_its_handler():
    def root(x):
        return math.sqrt(x)

    op = autograd.primitive("root", root, lambda g, out, x: g / (2 * out))

    def f(x):
        try:
            return op(x)
        except ValueError:
            return -1.0

    fast = jit(f, quiet=True)
    assert [fast(4.0), fast(-4.0), fast(9.0)] == [2, -1, 3]


def test_a_users_op_on_constants(compiled):
    op = autograd.primitive("scaled", lambda x: k * x, lambda g, out, x: g)
    fast = compiled(lambda x: x * op(1.0))
    for k in (2.0, 7.0):
        assert fast(1.0) == k


def test_nothing_of_the_users_is_patched():
    seen = []
    peek = autograd.primitive(
        "peek", lambda x: (seen.append((set(globals()), Value.__hash__)), x)[1], lambda g, out, x: g
    )
    jit(lambda x: peek(x) if isinstance(x, float) and 1 in {1, 2} else x)(1.0)
    assert seen and all(each == (set(globals()), object.__hash__) for each in seen)


# Ordinary code still compiles


class Mode(enum.Enum):
    FAST = 1
    SLOW = 2


@dataclasses.dataclass(frozen=True)
class Settings:
    rate: float = 0.5
    mode: Mode = Mode.FAST
    verbose: bool = False

    @functools.cached_property
    def twice(self):
        return 2 * self.rate


Point = collections.namedtuple("Point", "a b")
SETTINGS, TABLE = Settings(), collections.OrderedDict(a=np.arange(3.0), b=Fraction(1, 2))
assert SETTINGS.twice


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc0, self.fc1, self.act = nn.Linear(3, 3), nn.Linear(3, 3), nn.Tanh()
        self.layers = [self.fc0, self.act]

    def forward(self, x):
        if not isinstance(x, Tensor):
            x = Tensor(x, requires_grad=False)
        if x.ndim != 1:
            raise TypeError(f"not a {type(x).__name__} of shape {x.shape}")
        for layer in self.layers:
            x = layer(x) * (2 if type(layer) is nn.Linear and layer is not self.act else 1)
        return getattr(self, "fc" + str(1))(x) + sum((p * p).sum() for p in self.parameters())


@no_grad()
def without_graph(x):
    return x * 2


def with_a_print(x):
    if SETTINGS.verbose:
        print(time.time(), x, np.random.rand())  # noqa: NPY002
    return x


def with_imports(x):
    from math import pi

    import numpy

    return numpy.sin(pi * x)


def with_a_class(x):
    class Local:
        k = 2.0

    return Local().k * x


NETWORK = Network()
ORDINARY = [
    *(without_graph, with_a_print, with_imports, with_a_class),
    lambda x: NETWORK(x).data,
    lambda x: x * (SETTINGS.twice if SETTINGS.mode is Mode.FAST else 0),
    lambda x: x * dataclasses.replace(SETTINGS, rate=3.0).rate * Settings(2.0).rate,
    lambda x: sum(Point(x, 2 * x)._replace(b=x)),
    lambda x: x * np.random.default_rng(0).normal(size=3),
    lambda x: x * TABLE["a"] * float(TABLE["b"]),
    lambda x: np.linspace(0, 1, 3) * x + np.eye(3) @ x + np.pad(np.ones(1), 1) + np.r_[1.0, 2, 3],
    lambda x: x * np.finfo(float).eps * np.linalg.inv(np.eye(2))[0, 0] * math.comb(4, 2),
    lambda x: functools.reduce(
        operator.mul, sorted([(2, x), (1, x)], key=operator.itemgetter(0))[0]
    ),
    lambda x: x * getattr(SETTINGS, "missing", 2.0) * hasattr(x, "shape"),
    lambda x: x if isinstance(x, np.ndarray) and x is not None else -x,
]


@pytest.mark.parametrize("f", ORDINARY)
def test_ordinary_code_compiles_once(compiled, traces, f):
    fast = compiled(f)
    for x in (np.ones(3), np.arange(3.0)):
        assert_allclose(fast(x), f(x), rtol=1e-12, atol=1e-15)
    assert len(traces) == 1


# A long loop goes on unwatched if all that may follow it can be read beforehand

ENDINGS = {
    "nothing": "K",
    "a helper": "helper()",
    "a comprehension": "sum([K for _ in range(1)])",
    "a clock": "K + 0 * time.time()",
    "a ufunc": "through_c(0)",
    "a file": "float(np.loadtxt(path))",
    "a question": "K if type(x) is float else 0",
    "a layer": "layer(-np.ones(1))[0] * -1",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_what_comes_after_a_long_loop(monkeypatch, tmp_path, ending):
    monkeypatch.setattr(watch, "LONG", 50)
    box, layer, path = [0.0], nn.LeakyReLU(), str(tmp_path / "k.txt")
    text = f"""
def helper(): return K
def f(x):
    for _ in range(50):
        x = x * 1.0 + 0.0
    return x * ({ENDINGS[ending]})"""
    module = module_from(text, time=time, layer=layer, path=path)
    module.through_c = np.frompyfunc(lambda _: box[0], 1, 1)
    fast = jit(module.f, quiet=True)
    for k in (2.0, 7.0):
        np.savetxt(path, [k])
        box[0] = layer.negative_slope = k
        if ending not in ("a ufunc", "a file", "a layer"):
            module.K = k
        assert fast(1.0) == k
    assert (fast.eager_reason is None) == (
        ending not in ("a clock", "a ufunc", "a file", "a question")
    )


def test_ordinary_code_has_few_guards():
    """Each costs time in every call, and one careless look-up in our own code adds dozens."""
    model = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 1))
    opt = optim.Adam(model.parameters())

    def step(x):
        opt.zero_grad()
        nn.mse_loss(model(x), x[:, :1]).backward()
        opt.step()

    for f, x, most in ((grad(lambda x: np.sin(x) * x), 1.0, 15), (step, np.ones((4, 2)), 90)):
        fast = jit(f)
        fast(x)
        assert len(fast._replays[0]._parts["guards"].splitlines()) <= most
