"""Bodies that keep state outside their carry. Compiled, each must give the plain result."""

import array
import collections
import dataclasses
import functools
import heapq
import io
import itertools
import operator
import random
import types

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import autograd.numpy as anp
import optim
from autograd import Tensor, grad, jit, odeint, scan, while_loop
from autograd.jit import EagerWarning


class Slotted:
    __slots__ = ("held",)

    def __init__(self, held):
        self.held = held

    def get(self):
        return self.held


@dataclasses.dataclass
class Box:
    held: object


Pair = collections.namedtuple("Pair", "held other")


def bump(container, key):
    container[key] += 1
    return container[key]


def bump_attribute(owner):
    owner.count = getattr(owner, "count", 0) + 1
    return owner.count


def cell():
    count = 0

    def tick():
        nonlocal count
        count += 1
        return count

    return tick


def in_globals():
    scope = {"count": 0}
    code = compile("def tick():\n global count\n count += 1\n return count", __file__, "exec")
    return types.FunctionType(code.co_consts[0], scope)


def with_default():
    return lambda counts=[0]: bump(counts, 0)


def bump_defaults(f):
    f.__defaults__ = (f() + 1,)
    return f()


def bump_slot(owner):
    owner.held += 1
    return owner.held


class Ebb:
    level = 1


class Flow:
    level = 2


def turn_tide(tide):
    tide.__class__ = Flow if tide.level == 1 else Ebb
    return tide.level


def reorder(entries):
    entries.move_to_end(next(iter(entries)))
    return next(iter(entries))


# How to make some state, and a use that changes it and gives another number than the last use.
STATES = {
    "list": (list, lambda s: s.append(0) or len(s)),
    "long list": (lambda: [0] * 100, lambda s: bump(s, 77)),
    "heap": (lambda: [1, 2], lambda s: heapq.heapreplace(s, s[0] + 2)),
    "dict": (lambda: {"n": 0}, lambda s: bump(s, "n")),
    "set": (set, lambda s: s.add(len(s)) or len(s)),
    "deque": (lambda: collections.deque([1, 2, 3]), lambda s: s.rotate() or s[0]),
    "defaultdict": (lambda: collections.defaultdict(int), lambda s: bump(s, "n")),
    "Counter": (collections.Counter, lambda s: s.update("n") or s["n"]),
    "OrderedDict": (lambda: collections.OrderedDict.fromkeys([1, 2, 3]), reorder),
    "ChainMap": (lambda: collections.ChainMap({}, {"n": 0}), lambda s: bump(s, "n")),
    "UserList": (collections.UserList, lambda s: s.append(0) or len(s)),
    "bytearray": (lambda: bytearray([1, 2]), lambda s: s.reverse() or s[0]),
    "array.array": (lambda: array.array("d", [0]), lambda s: bump(s, 0)),
    "StringIO": (io.StringIO, lambda s: s.write("a") + s.tell()),
    "slot": (lambda: Slotted(0), bump_slot),
    "attribute": (types.SimpleNamespace, bump_attribute),
    "__dict__": (lambda: Box(0), lambda s: bump(vars(s), "held")),
    "class attribute": (lambda: dataclasses.make_dataclass("Kind", []), bump_attribute),
    "__class__": (Ebb, turn_tide),
    "function attribute": (lambda: lambda: None, bump_attribute),
    "attribute of a partial": (lambda: functools.partial(abs), bump_attribute),
    "attribute of a gradient": (lambda: grad(np.sin), bump_attribute),
    "attribute of a compiled function": (lambda: jit(np.sin), bump_attribute),
    "global": (in_globals, lambda s: s()),
    "cell": (cell, lambda s: s()),
    "default": (with_default, lambda s: s()),
    "__defaults__": (lambda: lambda n=0: n, bump_defaults),
    "partial": (lambda: functools.partial(bump, [0], 0), lambda s: s()),
    "method of a list": (lambda: [*range(9999)].pop, lambda s: s()),
    "generator": (lambda: (i * i for i in range(9999)), next),
    "iterator": (lambda: iter(range(9999)), next),
    "count": (itertools.count, next),
    "array": (lambda: np.zeros(2), lambda s: bump(s, 1)),
    "big array": (lambda: np.zeros(65_537), lambda s: bump(s, -1)),
    "array of objects": (lambda: np.zeros(2, object), lambda s: bump(s, 1)),
    "assignable array": (lambda: anp.zeros(2), lambda s: bump(s, 1)),
    "Tensor": (lambda: Tensor([0.0, 0.0], requires_grad=False), lambda s: bump(s, 1).data),
    "DataFrame": (lambda: pd.DataFrame({"n": [0]}), lambda s: bump(s.iloc, (0, 0))),
    "Generator": (lambda: np.random.default_rng(0), lambda s: s.normal()),
    "method of a Generator": (lambda: np.random.default_rng(0).normal, lambda s: s()),
    "RandomState": (lambda: np.random.RandomState(0), lambda s: s.normal()),
    "Random": (lambda: random.Random(0), lambda s: s.gauss(0, 1)),
}


def in_attribute(owner, held):
    owner.held = held
    return owner


def in_array(held):
    items = np.empty(1, object)
    items[0] = held
    return items


# How to put something one level deeper, and how to get it back.
LAYERS = [
    (lambda x: [0, x], lambda s: s[1]),
    (lambda x: (x,), operator.itemgetter(0)),
    (lambda x: {"held": x}, lambda s: s["held"]),
    (lambda x: collections.deque([x]), lambda s: s[0]),
    (lambda x: collections.defaultdict(lambda: x), lambda s: s.default_factory()),
    (lambda x: collections.OrderedDict(held=x), lambda s: s["held"]),
    (lambda x: {Slotted(x)}, lambda s: next(iter(s)).held),
    (lambda x: Pair(x, 0), lambda s: s.held),
    (Box, lambda s: s.held),
    (Slotted, lambda s: s.held),
    (lambda x: Slotted(x).get, lambda s: s()),
    (lambda x: lambda: x, lambda s: s()),
    (lambda x: functools.partial(operator.getitem, [x]), lambda s: s(0)),
    (lambda x: in_attribute(lambda: None, x), lambda s: s.held),
    (in_array, lambda s: s[0]),
]


def by_scan(tick, x):
    return scan(lambda c, _: (c * 0.5 + tick(), None), x, length=4)[0]


def by_while(tick, x):
    return while_loop(lambda s: s[0] < 4, lambda s: (s[0] + 1, s[1] * 0.5 + tick()), (0, x))[1]


def by_condition(tick, x):
    def goes_on(c):
        return c < 9 + 20 * np.sin(1.0 * tick()) ** 2

    return while_loop(goes_on, lambda c: c + 2, x)


def by_inner_scan(tick, x):
    return scan(lambda c, _: (by_scan(tick, c), None), x, length=2)[0]


def by_odeint(tick, x):
    def f(y, t):  # far below the tolerance, and far above rounding
        return -y + 1e-5 * np.sin(1.0 * tick())

    return odeint(f, x, [0.0, 0.1], rtol=0.1, atol=0.1)[-1, 0]


LOOPS = [by_scan, by_while, by_condition, by_inner_scan, by_odeint]


@pytest.mark.parametrize("is_inside", [True, False], ids=["made inside", "made outside"])
@pytest.mark.parametrize("kind", STATES)
def test_state_in_any_container_at_any_depth(kind, is_inside):
    draw = random.Random(f"{kind} {is_inside}")
    make, use = STATES[kind]

    def program(loop, layers):
        def ticker():
            state = functools.reduce(lambda x, layer: layer[0](x), layers, make())
            getters = [get for _, get in reversed(layers)]
            return lambda: use(functools.reduce(lambda x, get: get(x), getters, state))

        if is_inside:
            return lambda x: loop(ticker(), x)
        return functools.partial(loop, ticker())

    for loop in LOOPS:
        layers = draw.choices(LAYERS, k=draw.choice([0, 1, 2, 5, 12]))
        plain, fast = program(loop, layers), jit(program(loop, layers), quiet=True)
        for x in (1.0, 1.0, 2.5):
            assert_allclose(fast(x), plain(x), rtol=1e-12, err_msg=loop.__name__)


@pytest.mark.parametrize("loop", LOOPS)
def test_a_body_that_only_reads_its_surroundings_is_compiled(loop):
    def f(x):
        state = functools.reduce(lambda held, layer: layer[0](held), LAYERS, x * np.ones(2))
        getters = [get for _, get in reversed(LAYERS)]
        return loop(lambda: functools.reduce(lambda held, get: get(held), getters, state)[1], x)

    fast = jit(f)
    assert_allclose([fast(1.0), fast(2.5)], [f(1.0), f(2.5)], rtol=1e-12)
    assert fast.eager_reason is None


def test_state_that_is_put_back_after_the_loop():
    tick = in_globals()
    reset = functools.partial(operator.setitem, tick.__globals__, "count", 0)

    def f(x):
        total = by_scan(tick, x)
        reset()
        return total

    assert jit(f, quiet=True)(16.0) == 1 + 1 / 8 + 2 / 4 + 3 / 2 + 4


def test_state_is_seen_after_so_many_calls_that_the_watch_has_ended():
    def f(x):
        for _ in range(4000):
            x = x * 1.0
        counts = [0]
        return scan(lambda c, _: (c + bump(counts, 0), None), x, length=4)[0]

    with pytest.warns(EagerWarning, match="body changes 'counts'"):
        assert jit(f)(0.0) == 10


def test_state_may_change_between_two_loops_of_one_body():
    def f(x):
        rates = [2.0]

        def body(c, _):
            return c * rates[0], None

        x = scan(body, x, length=2)[0]
        rates[0] = 3.0
        return scan(body, x, length=2)[0]

    assert jit(f)(1.0) == 36


def test_an_assignment_to_a_traced_array_from_outside_the_body():
    def f(x):
        total = x * np.ones(2)

        def body(c, _):
            total[0] += 1
            return c + total[0], None

        return scan(body, 0.0, length=3)[0]

    with pytest.warns(EagerWarning, match="body changes 'total'"):
        assert jit(f)(1.0) == 2 + 3 + 4


def test_a_fit_of_a_seeded_simulation():
    def model(t, pull, noise):
        rng = np.random.default_rng(0)
        return scan(lambda c, _: (c - pull * c + noise * rng.normal(), c), 1.0, t)[1]

    walk = [1.0]
    for kick in np.random.default_rng(0).normal(size=39):
        walk.append(0.9 * walk[-1] + 0.3 * kick)
    found, _ = optim.curve_fit(model, np.arange(40.0), walk, p0=[0.2, 0.2])
    assert_allclose(found, [0.1, 0.3])
