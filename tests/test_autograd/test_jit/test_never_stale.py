"""Each way in which a tracer could freeze something: the compiled call must equal the plain one."""

import collections
import dataclasses
import functools
import math
import random
import sys
import time
import types
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd
import nn
import optim
from autograd import Tensor, Value, grad, jit, no_grad
from autograd.jit import EagerWarning

SCALE = 2.0
CALLS = 0


def scaled(x):
    return SCALE * x


# Arguments


def test_results_have_the_types_of_the_plain_call(compiled):
    w = Tensor([1.0, 2.0])
    Pair = collections.namedtuple("Pair", "a b")

    def f(x, v, labels):
        return Pair(x * 2, x > 0), {"v": v * x, "s": v.sum(), "n": labels + 1}, [w * v, None, "a"]

    fast = compiled(f)
    for x in (1.0, -3.0):
        args = (x, np.array([x, 2], np.float32), np.array([0, 5], np.int32))
        got, want = (autograd.base.tree.leaves_of(g(*args)) for g in (fast, f))
        for a, b in zip(got, want, strict=True):
            assert (type(a), getattr(a, "dtype", None)) == (type(b), getattr(b, "dtype", None))
            assert np.all(a == b)
    assert type(fast(*args)[0]) is Pair


def test_shapes_dtypes_ints_and_strings_choose_the_trace(compiled):
    def f(x, n, how="sum"):
        return getattr(x**n, how)()

    fast = compiled(f)
    for _ in range(2):
        for x in (np.arange(3.0), np.arange(4.0), np.arange(4, dtype=np.float32), np.arange(4)):
            for n, how in ((2, "sum"), (3, "sum"), (3, "max")):
                got, want = fast(x, n, how=how), f(x, n, how=how)
                assert got == want and type(got) is type(want)


def test_floats_and_labels_are_inputs_and_not_new_traces(compiled):
    fast = compiled(lambda p, labels: p["x"][np.arange(2), labels].sum() * p["k"][0])
    x = np.arange(6.0).reshape(2, 3)
    for k in range(100):
        labels = np.array([k % 3, -1])
        assert fast({"x": x, "k": [float(k)]}, labels) == (k % 3 + 5) * k


@pytest.mark.parametrize("bad", [3, -4, 2**62, -(2**63)])
def test_a_bad_index_raises_as_it_does_eagerly(compiled, bad):
    fast = compiled(grad(lambda x, i: x[i].sum()))
    assert_array_equal(fast(np.ones(3), np.array([0, 0, -1])), [2, 0, 1])
    with pytest.raises(IndexError):
        fast(np.ones(3), np.array([0, bad, 1]))


def test_a_mask_that_changes_its_count(compiled):
    fast = compiled(lambda x: x[x > 0] * 2)
    for x in ([1.0, -1, 2], [-1.0, 5, 3], [1.0, 1, 1], [-1.0, -1, -1]):
        assert fast(np.array(x)).tolist() == [2 * v for v in x if v > 0]


def test_node_arguments_get_their_gradients(compiled):
    def f(a, b):
        (a * b * b).backward()

    fast = compiled(f)
    for data in (2.0, 3.0):
        a, b = Value(data), Value(5.0)
        fast(a, b)
        assert (a.grad, b.grad) == (25, 10 * data)
    a = Value(2.0)
    fast(a, a)
    fast(a, a)
    assert a.grad == 24


def test_an_argument_that_is_also_captured(compiled):
    w, other = Value(2.0), Value(3.0)
    fast = compiled(lambda x: (x * w).backward())
    for x, expected in ((w, 4), (other, 3), (w, 4)):
        w.grad = 0
        fast(x)
        assert w.grad == expected


def test_a_fresh_closure_is_guarded_by_what_it_holds(compiled):
    fast = compiled(lambda f, x: f(x))
    for k in (2.0, 2.0, 7.0, 2.0):
        assert fast((lambda held: lambda x: held * x)(k), 1.0) == k
    assert fast(lambda x, k=3.0: k * x, 1.0) == 3


def test_a_method_can_be_compiled():
    class Scaler:
        def __init__(self, k):
            self.k = k

        @jit
        def apply(self, x):
            return self.k * x

    assert [Scaler(k).apply(1.0) for k in (2.0, 3.0)] == [2, 3]


def test_results_are_not_overwritten_or_shared(compiled):
    w = Tensor([1.0, 2.0])

    def f(x):
        w.grad = None
        (w * x).sum().backward()
        return x * 2, x * 2 + 0, w.grad * 1, np.ones(2)

    fast = compiled(f)
    first, held = fast(np.array([1.0, 2.0])), w.grad
    first[3][0] = first[0][0] = 9
    second = fast(np.array([5.0, 6.0]))
    assert [a.tolist() for a in (*first, held)] == [[9, 4], [2, 4], [1, 2], [9, 1], [1, 2]]
    assert second[3].tolist() == [1, 1]


def test_large_results_are_reused_only_once_they_are_dropped(compiled):
    fast, x = compiled(lambda x, k: x * k), np.ones(50_000)
    views = [fast(x, float(k))[:2] for k in range(6)]
    for _ in range(6):
        fast(x, -1.0)
    assert [view[0] for view in views] == list(range(6))


# Captured things


def test_captured_numbers(compiled, monkeypatch):
    @dataclasses.dataclass(slots=True)
    class Slots:
        alpha: float

    class Settings:
        shared = 2.0

        @property
        def twice(self):
            return 2 * self.hidden

    k, config, slots, settings = 2.0, {"k": [2.0]}, Slots(2.0), Settings()
    space, settings.hidden = types.SimpleNamespace(k=2.0), 1.0
    module = types.ModuleType("settings")
    module.k = 2.0
    bound = functools.partial(lambda holder, x: holder[0] * x, held := [2.0])

    def f(x):
        others = slots.alpha * settings.shared * settings.twice * space.k * module.k
        return bound(scaled(x)) * math.sqrt(k) * config["k"][0] * others

    fast = compiled(f)
    changes = [
        lambda: monkeypatch.setattr(sys.modules[__name__], "SCALE", 3.0),
        lambda: config["k"].__setitem__(0, 3.0),
        lambda: config.update(k=[5.0]),
        lambda: setattr(slots, "alpha", 3.0),
        lambda: setattr(Settings, "shared", 3.0),
        lambda: setattr(settings, "shared", 5.0),
        lambda: setattr(settings, "hidden", 3.0),
        lambda: setattr(space, "k", 3.0),
        lambda: setattr(module, "k", 3.0),
        lambda: held.insert(0, 3.0),
    ]
    for change in changes:
        before = fast(1.0)
        change()
        assert before != fast(1.0) == pytest.approx(f(1.0), rel=1e-14)
    k = 9.0
    assert fast(1.0) == pytest.approx(f(1.0), rel=1e-14)


def test_an_attribute_read_by_a_computed_name(compiled):
    config, name = types.SimpleNamespace(rate=2.0), "ra"
    fast = compiled(lambda x: x * getattr(config, name + "te"))
    assert fast(1.0) == 2
    config.rate = 7.0
    assert fast(1.0) == 7


def test_captured_arrays_also_where_numpy_computed_from_them(compiled):
    data = np.array([1.0, 3.0])
    fast = compiled(lambda x: x * data + data.mean())
    assert fast(1.0).tolist() == [3, 5]
    data[0] = 5
    assert fast(1.0).tolist() == [9, 7]
    data = np.zeros(3)
    assert fast(1.0).tolist() == [0, 0, 0]


def test_parameters_are_read_live(compiled):
    layer = nn.Linear(2, 1, init="zeros")
    fast = compiled(lambda x: layer(x).sum())
    x = np.ones(2)
    assert fast(x).item() == 0
    layer.weight.data[0, 0] = 1
    assert fast(x).item() == 1
    layer.weight.data = [[2, 3]]
    assert fast(x).item() == 5
    layer.weight = Tensor([[4.0, 4.0]])
    assert fast(x).item() == 8
    layer.astype("float32")
    assert fast(x).dtype == np.float32
    with no_grad():
        assert not fast(x).requires_grad
    layer.freeze()
    assert not fast(x).requires_grad


def test_a_dataframe_that_changes():
    frame = pd.DataFrame({"a": [1.0, 2.0]})
    fast = jit(lambda x: x * frame["a"].to_numpy(), quiet=True)
    fast(1.0)
    frame.loc[0, "a"] = 7.0
    assert fast(1.0).tolist() == [7, 2]


# Branches


def test_branches_and_loops(compiled):
    def halvings(x):
        while x > 1:
            x = x / 2
        return 2 * x if x > 0 else 7 * x

    fast = compiled(halvings)
    for x in (1.0, -1.0, 9.0, 3.0, 0.5, 9.5, -2.0):
        assert fast(x) == halvings(x)


def test_effects_wait_for_every_guard(compiled):
    w = Tensor([1.0, 2.0])

    def step(x):
        (w * x * autograd.random.uniform(2)).sum().backward()
        w.data -= 0.1 * w.grad
        return 1.0 if w.data[0] > 0.5 else 2.0

    histories = []
    for f in (step, compiled(step)):
        autograd.seed(1)
        w.data, w.grad = [1.0, 2.0], None
        held = w.data
        returned = [f(x) for x in (1.0, 1.0, 90.0, -900.0, -9.0)]
        histories.append([*returned, *held, *w.grad, autograd.random.uniform()])
    assert_allclose(*histories, rtol=1e-14)
    assert {1.0, 2.0} == set(returned)


def test_a_nan_in_an_unselected_branch_after_a_clean_trace(compiled):
    fast = compiled(grad(lambda x: np.where(x > 0, np.sqrt(x), 0).sum()))
    assert fast(np.array([1.0, 4.0])).tolist() == [0.5, 0.25]
    assert fast(np.array([-1.0, 4.0])).tolist() == [0, 0.25]


def test_endless_new_branches_end_in_plain_calls():
    fast = jit(lambda x: sum(1.0 if v > 0 else 0.0 for v in x))
    rng = np.random.default_rng(0)
    with pytest.warns(EagerWarning, match="keep changing") as caught:
        for x in rng.normal(size=(100, 12)):
            assert fast(x) == (x > 0).sum()
    assert len(caught) == 1


# Training state


def test_dropout_modes_rates_and_counts(compiled):
    def run(wrap):
        autograd.seed(3)
        model = nn.Sequential(
            nn.Linear(3, 5, bias=False), nn.BatchNorm1d(5), nn.Dropout(0.3), nn.Linear(5, 1)
        )
        opt, x = optim.Adam(model.parameters()), autograd.random.normal((8, 3))

        def step(x):
            opt.zero_grad()
            loss = nn.mse_loss(model(x), x[:, 0])
            loss.backward()
            opt.step()
            return loss.item()

        step, losses = wrap(step), []
        for i in range(60):
            model.train(i % 3 != 0)
            opt.lr = 0.01 / (1 + i)
            losses.append(step(x))
        assert type(losses[0]) is float
        return np.concatenate([losses, *model.state_dict().values()], axis=None)

    assert_allclose(run(compiled), run(lambda f: f), rtol=1e-9)


def test_an_update_written_by_hand_on_values(compiled):
    a = Value(0.0)

    def step(target):
        a.grad = 0
        ((a - target) ** 2).backward()
        a.data -= 0.25 * a.grad
        return a.data

    fast = compiled(step)
    assert [fast(8.0) for _ in range(3)] == [4, 6, 7]


def test_an_earlier_graph_keeps_its_values(compiled):
    w = Tensor([3.0])
    earlier = (w * w).sum()

    def shift():
        w.data += 1

    compiled(shift)()
    earlier.backward()
    assert (w.data[0], w.grad[0]) == (4, 6)


# What cannot be replayed


def unreplayable():
    history, counts, holder = [], {"n": 0}, types.SimpleNamespace()
    rng, numbers, buffer, count = np.random.default_rng(0), iter(range(99)), np.zeros(1), 0

    def appends(x):
        history.append(x)
        return x * len(history) + sum(history)

    def counts_in_dict(x):
        counts["n"] += 1
        return x * counts["n"]

    def counts_in_cell(x):
        nonlocal count
        count += 1
        return x * count

    def counts_in_global(x):
        global CALLS
        CALLS += 1
        return x * CALLS

    def keeps_last(x):
        previous, holder.last = getattr(holder, "last", 0.0), x
        return x + previous

    def writes_array(x):
        buffer[0] += 1
        return x * float(buffer[0])

    def swallows(x):
        try:
            return math.exp(x)
        except BaseException:
            return 0.0

    def reseeds(x):
        autograd.seed(0)
        return x * autograd.random.uniform()

    return {
        "item": lambda x: x * (Value(2.0) * x).item(),
        "math": lambda x: math.exp(x),
        "asarray": lambda x: float(np.asarray(x) * 2),
        "no rule": lambda x: np.spacing(x),
        "random": lambda x: x * random.random(),
        "np.random": lambda x: x * np.random.rand(),  # noqa: NPY002
        "generator": lambda x: x * rng.random(),
        "our generator": lambda x: x * autograd.random.generator().random(),
        "iterator": lambda x: x * next(numbers),
        "object": lambda x: types.SimpleNamespace(x=x),
    } | {f.__name__: f for f in (
        appends, counts_in_dict, counts_in_cell, counts_in_global, keeps_last, writes_array,
        swallows, reseeds,
    )}  # fmt: skip


@pytest.mark.parametrize("kind", unreplayable())
def test_runs_eagerly_with_one_warning_that_names_the_line(kind, monkeypatch):
    def run(wrap):
        monkeypatch.setattr(sys.modules[__name__], "CALLS", 0)
        random.seed(0)
        np.random.seed(0)  # noqa: NPY002
        autograd.seed(0)
        f = wrap(unreplayable()[kind])
        return [f(float(x)) for x in range(1, 12)]

    with pytest.warns(EagerWarning, match=r"test_never_stale.py, line \d+") as caught:
        assert run(jit) == run(lambda f: f)
    assert len(caught) == 1


def test_print_happens_once_a_call_with_the_real_number(capsys):
    def f(x):
        print(x)
        return x

    fast = jit(f)
    with pytest.warns(EagerWarning, match=f"print.*line {f.__code__.co_firstlineno + 1}"):
        fast(1.0), fast(2.0)
    assert capsys.readouterr().out == "1.0\n2.0\n"


def test_the_clock_and_fresh_generators_are_not_frozen():
    for f in (lambda x: x + time.perf_counter(), lambda x: x + np.random.default_rng().random()):
        fast = jit(f, quiet=True)
        assert len({fast(0.0) for _ in range(3)}) == 3


def test_item_on_an_argument():
    fast = jit(lambda x: x * x.item(), quiet=True)
    assert [fast(2.0), fast(3.0)] == [4, 9]


def test_an_argument_changed_in_place():
    def f(x):
        x += 1

    x, fast = np.zeros(2), jit(f, quiet=True)
    fast(x), fast(x)
    assert x.tolist() == [2, 2]


def test_a_real_error_is_raised_as_it_is_and_changes_nothing():
    w = Tensor([1.0, 2.0])
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(ValueError, match=r"\(2,\) and \(3,"),
    ):
        jit(lambda x: (w * x).sum().backward())(np.ones(3))
    assert not w.grad.any()


def test_set_up_in_the_first_call_compiles_from_the_second():
    cache = {}

    def f(x):
        if not cache:
            cache["k"] = 3.0
        return cache["k"] * x

    fast = jit(f, quiet=True)
    assert [fast(1.0), fast(2.0), fast(3.0), fast.eager_reason] == [3, 6, 9, None]


# Gradients through a compiled call


def test_gradients_flow_or_raise():
    cube = jit(lambda x: x**3)
    assert (cube(2.0), grad(cube)(2.0), grad(grad(cube))(2.0), jit(grad(cube))(2.0)) == (
        8,
        12,
        12,
        12,
    )
    assert grad(lambda x: jit(lambda y: x * y)(5.0))(1.0) == 5
    x = Value(2.0)
    cube(x * 1).backward()
    assert x.grad == 12
    with pytest.raises(RuntimeError, match="inside the function"):
        (cube(x) + x).backward()
    assert x.grad == 12


def test_a_users_op_is_called_from_the_program(compiled):
    from scipy import special

    power = [2.0]
    gamma = autograd.primitive(
        "gamma",
        lambda x: special.gamma(x) * power[0],
        lambda g, out, x: g * out * special.digamma(x),
    )
    f = autograd.value_and_grad(lambda x: gamma(x + 1).sum())
    fast = compiled(f)
    for power[0] in (2.0, 3.0):
        x = np.array([0.5, power[0]])
        assert_allclose(np.hstack(fast(x)), np.hstack(f(x)), rtol=1e-14)
    assert "call gamma" in fast.program(x)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.sum([x[0]] * x.argmax() + [1.0]),
        lambda x: len(x.argmax() * (0, 0)),
        lambda x: np.nan_to_num(np.asarray(x)).sum(),
        lambda x: np.max([x[0], x[1], x[2]]),
        lambda x: np.maximum(np.array(x), 0).sum(),
    ],
)
def test_lists_and_converted_arrays_behave_as_in_the_plain_call(f):
    fast = jit(f, quiet=True)
    for x in np.array([[1, 2, 3], [1, np.nan, 3], [np.inf, 1, 2], [3, 1, 2]]):
        assert_array_equal(fast(x), f(x))


def test_a_list_is_repeated_by_a_loops_integer_or_a_bool():
    def total(counts):
        return autograd.scan(lambda sum_, n: (sum_ + len([0] * n), None), 0.0, counts)[0]

    assert jit(total, quiet=True)(np.arange(5)) == 10
    fast = jit(lambda x: len([1, 2] * (x > 0)))
    assert [fast(1.0), fast(-1.0)] == [2, 0]
    with pytest.raises(TypeError, match="different number for each example"):
        autograd.vmap(lambda n: len([0] * n))(np.arange(3))


@pytest.mark.parametrize("transform", [grad, autograd.jacfwd])
@pytest.mark.parametrize("depth", [1, 2])
def test_a_users_rule_inside_loops_reads_what_has_changed(transform, depth):
    slope = [2.0]
    op = autograd.primitive("same", lambda x: x + 0.0, lambda g, out, x: g * slope[0])

    def thrice(f):
        return lambda x: autograd.scan(lambda carry, _: (f(carry), None), x, np.zeros(3))[0]

    compiled = jit(transform(thrice(op) if depth == 1 else thrice(thrice(op))))
    for slope[0] in (2.0, 3.0):
        assert compiled(1.0) == slope[0] ** 3**depth


@pytest.mark.parametrize("transform", [autograd.vmap, autograd.elementwise_grad])
def test_a_transform_made_inside_reads_an_attribute_that_has_changed(transform):
    class Scale:
        def __call__(self, x):
            return self.factor * x

    scale = Scale()
    compiled = jit(lambda x: transform(scale)(x))
    for scale.factor in (2.0, 3.0):
        assert compiled(np.ones(2)).tolist() == [scale.factor] * 2
    assert compiled.eager_reason is None


@pytest.mark.parametrize("transform", [lambda f: f, grad, autograd.jacfwd])
def test_a_users_op_with_a_setting_named_loop_compiles_in_a_scan(transform):
    op = autograd.primitive("scaled", lambda x, loop: x * loop, lambda g, out, x, loop: g * loop)
    compiled = jit(
        transform(lambda x: autograd.scan(lambda c, _: (op(c, loop=2), None), x, np.zeros(3))[0])
    )
    assert compiled(1.0) == 8.0 and compiled.eager_reason is None
