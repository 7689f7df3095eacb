"""The promises of docs/conventions.md, and bad input."""

import asyncio
import builtins
import sys
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd
import autograd as ag
from autograd import Tensor, Value, grad

both_classes = pytest.mark.parametrize("leaf", [Value, Tensor])


@both_classes
def test_constants_and_frozen_leaves_get_no_gradient(leaf):
    x, frozen = leaf(2.0), leaf(3.0, requires_grad=False)
    y = x * frozen * 5
    y.backward()
    assert (x.grad, frozen.grad) == (15, 0)
    assert y.inputs[1] == 5
    assert not isinstance(y.inputs[1], ag.Node)


@both_classes
def test_inner_nodes_show_the_latest_pass_and_leaves_add_up(leaf):
    x = leaf(1.0)
    h = 2 * x
    (3 * h).backward()
    (5 * h).backward()
    assert (h.grad, x.grad) == (5, 16)


def test_a_value_with_an_array_gives_a_tensor():
    s, w = Value(2.0), Tensor([1, 2], requires_grad=True)
    y = s * w + s * np.array([10, 20])
    assert type(y) is Tensor
    y.sum().backward()
    assert (s.grad, type(s.grad)) == (33, float)


@both_classes
def test_gradient_descent_on_data(leaf):
    p = leaf(4.0)
    for _ in range(3):
        p.grad = None
        (p * p).backward()
        p.data -= 0.25 * p.grad
    assert p.data == 0.5


def test_a_tensor_owns_its_data():
    numbers = np.ones(2)
    x = Tensor(numbers)
    numbers[:] = 7
    assert_array_equal(x.data, [1, 1])


@pytest.mark.parametrize(
    ("f", "point", "expected"),
    [
        (ag.relu, 0.0, 0),
        (abs, 0.0, 0),
        (ag.sign, 0.0, 0),
        (ag.step, 0.0, 0),
        (ag.leaky_relu, 0.0, 0.01),
        (lambda x: np.maximum(x, 1), 1.0, 0.5),
        (lambda x: np.minimum(1, x), 1.0, 0.5),
        (lambda x: np.clip(x, 0, 1), 0.0, 1),
        (lambda x: np.clip(x, 0, 1), 1.0, 1),
        (lambda x: np.hypot(x, 0), 0.0, 0),
        (np.max, np.array([2.0, 1, 2]), [0.5, 0, 0.5]),
        (np.min, np.ones(4), [0.25] * 4),
        (np.linalg.norm, np.zeros(2), [0, 0]),
        (np.std, np.full(3, 0.1), [0, 0, 0]),
    ],
)
def test_conventions_at_kinks(f, point, expected, run):
    assert_array_equal(run(grad(f), point), expected)
    assert_array_equal(grad(f)(np.asarray(point)), expected)


def test_a_computed_zero_times_infinity_is_nan():
    assert np.isnan(grad(lambda x: ag.relu(x + 1) + np.sin(x) * np.sqrt(x))(0.0))


@both_classes
def test_comparisons_truth_and_formatting_go_by_the_data(leaf):
    x, twin = leaf(1.5), leaf(1.5)
    assert x == twin and x < 2 and x >= 1 and x != 3 and x and not leaf(0.0)
    assert f"{x:.2f}" == "1.50"
    assert {x: "x", twin: "twin"}[twin] == "twin"
    assert max(x, leaf(4.0)).item() == 4
    assert float(x.detach()) == 1.5


def test_no_grad_is_local_to_a_task():
    async def untracked(inside, done):
        with ag.no_grad():
            inside.set()
            await done.wait()
            return Value(1.0) * 2

    async def main():
        inside, done = asyncio.Event(), asyncio.Event()
        task = asyncio.create_task(untracked(inside, done))
        await inside.wait()
        tracked = Value(1.0) * 2
        done.set()
        return tracked.requires_grad, (await task).requires_grad

    assert asyncio.run(main()) == (True, False)


def test_no_grad_as_a_decorator():
    double = ag.no_grad()(lambda x: 2 * x)
    assert [double(Value(1.0)).requires_grad for _ in range(2)] == [False, False]


@pytest.mark.parametrize("other", [2, 2.0, np.float64(2), np.int64(2), True, Value(2.0)])
def test_scalars_do_not_widen_float32(other):
    x = Tensor(np.ones(2, np.float32))
    assert (x * other).dtype == (other - x).dtype == (x.sum() ** other).dtype == np.float32


def test_gradients_keep_the_precision_of_their_leaf():
    x = Tensor(np.ones(2, np.float32))
    (x * np.array([1.0, 2.0])).sum().backward()
    assert x.grad.dtype == grad(np.sum)(x.data).dtype == np.float32


@pytest.mark.parametrize(
    "data",
    [[1, 2], (1, 2.0), range(1, 3), np.uint8([1, 2]), pd.Series([1, 2]), [Fraction(1), 2]],
    ids=lambda data: type(data).__name__,
)
def test_data_as_users_have_it(data):
    assert Tensor(data).dtype == np.float64
    x = Tensor([3, 5])
    (x * data + data * x - data + x**data).sum().backward()
    assert_array_equal(x.grad, [3, 14])


def test_integer_constants_do_not_wrap_or_truncate():
    small = np.uint8([200, 100])
    assert_array_equal(grad(lambda x: np.sum(x ** np.uint8([0, 2])))(np.array([2.0, 3.0])), [0, 6])
    assert_array_equal(grad(lambda x: np.sum(small**x))(np.zeros(2)), np.log([200.0, 100.0]))
    assert_array_equal(ag.sigmoid(small), [1, 1])
    assert ag.norm(small) == pytest.approx(np.hypot(200, 100))


def test_rounding_to_integers_passes_no_gradient(run):
    assert_array_equal(run(grad(lambda x: (x * x.astype(int)).sum()), np.array([1.5, 2.5])), [1, 2])
    with pytest.raises(TypeError, match="complex"):
        Tensor([1.0]).astype(complex)


def test_an_extra_operand_is_not_written_to():
    x = Tensor([1, 2])
    with pytest.raises(TypeError, match="takes 1"):
        ag.exp(x, x)
    assert x.tolist() == [1, 2]


def test_a_node_differs_from_what_is_not_a_number():
    x = Value(1.0)
    assert [object(), None, "1", {}, x].index(x) == 4


def test_axes_and_terms_in_any_container():
    assert Tensor(np.ones((2, 3, 4))).transpose(np.array([1, 0, 2])).shape == (3, 2, 4)
    assert ag.mean(Value(x) for x in (1, 2)).data == 1.5


def test_empty_arrays():
    x = Tensor(np.zeros((0, 3)))
    (x @ np.ones((3, 2))).sum().backward()
    assert x.grad.shape == (0, 3)


@both_classes
@pytest.mark.parametrize(
    ("data", "message"), [("1.5", "text"), (1j, "complex"), (None, "NoneType"), ({}, "dict")]
)
def test_data_must_be_real(leaf, data, message):
    with pytest.raises(TypeError, match=message):
        leaf(data)
    with pytest.raises(TypeError, match=message):
        leaf(1.0) * data


def test_a_value_holds_one_number():
    with pytest.raises(ValueError, match="use Tensor"):
        Value([1, 2])


@pytest.mark.parametrize("op", [ag.add, ag.power, ag.matmul, ag.maximum])
def test_shapes_that_do_not_fit(op):
    with pytest.raises(ValueError) as caught:
        op(Tensor(np.ones((2, 3))), Tensor(np.ones(4)))
    assert f"shapes (2, 3) and (4,) do not fit the op '{op.name}'" in str(caught.value)


def test_a_failed_backward_leaves_gradients_alone():
    x = Tensor([1, 2])
    x.sum().backward()
    broken = ag.primitive("broken", lambda x: x, lambda g, out, x: np.ones(5))
    for result, seed, message in [
        (x * 2, None, r"shape \(2,\).*seed"),
        (x * 2, [1, 2, 3], r"seed has shape \(3,\)"),
        ((broken(x) + x).sum(), None, "'broken'"),
    ]:
        with pytest.raises(ValueError, match=message):
            result.backward(seed)
    assert_array_equal(x.grad, [1, 1])


@both_classes
def test_backward_on_an_untracked_result(leaf):
    with pytest.raises(RuntimeError, match="tracked"):
        (leaf(1.0).detach() * 2).backward()


def test_containers_keep_their_structure(run):
    point = {"w": np.array([1.0, 2.0]), "rest": (3.0, [4.0])}
    found = run(grad(lambda p: p["w"].sum() * p["rest"][0]), point)
    assert found["rest"] == (3, [0])
    assert_array_equal(found["w"], [3, 3])


def test_grad_leaves_grad_alone_and_does_not_cut_outside_nodes():
    w = Value(3.0)
    slope = grad(lambda x: w * w * x)(1.0)
    assert (slope.data, w.grad) == (9, 0)
    slope.backward()
    assert w.grad == 6


def test_products_with_the_jacobian_and_the_hessian(run):
    x, v = np.array([1.0, 2.0]), np.array([0.5, -3.0])
    jacobian, hessian = np.array([[2, 1], [0, 12]]), np.array([[4, 2], [2, 0]])

    def f(x):
        return [x[0] * x[1], x[1] ** 3]

    assert_allclose(run(ag.jacobian(f), x), jacobian)
    assert_allclose(run(lambda x, v: ag.vjp(f, x, v), x, v), v @ jacobian)
    assert_allclose(run(lambda x, v: ag.jvp(f, x, v), x, v), jacobian @ v)
    assert_allclose(run(lambda x, v: ag.hvp(lambda x: x[0] ** 2 * x[1], x, v), x, v), hessian @ v)


def test_the_sixth_derivative():
    f = np.sin
    for _ in range(6):
        f = grad(f)
    assert f(0.5) == pytest.approx(-np.sin(0.5))


def test_a_jacobian_in_chunks():
    x = np.linspace(0, 1, 1500)
    assert_allclose(ag.jacobian(lambda x: np.sin(x).cumsum())(x), np.tri(1500) * np.cos(x))


CUBE = ag.primitive("cube", lambda x: x**3, lambda g, out, x: g * 3 * x**2)
ROOT = ag.primitive("root", np.sqrt, lambda g, out, x: g / (2 * out))


def test_a_users_op_works_wherever_a_built_in_does(run):
    x = np.array([1.0, 2.0])
    assert run(grad(grad(CUBE)), 2.0) == 12
    assert_allclose(run(ag.jacobian(CUBE), x), np.diag([3, 12]))
    assert_allclose(run(ag.hessian(lambda x: CUBE(x).sum()), x), np.diag([6, 12]))
    assert CUBE(Tensor(x.astype(np.float32))).dtype == np.float32


def test_a_users_op_in_an_unselected_branch(run):
    assert_array_equal(run(grad(lambda x: ROOT(x)[1]), np.array([0.0, 4.0])), [0, 0.25])
    assert run(grad(lambda x: np.where(x > 0, ROOT(x), 0)), -1.0) == 0


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_pieces_of_a_long_tensor_add_up_without_touching_a_shared_gradient(dtype):
    x, other = Tensor(np.ones(1000, dtype)), Tensor(np.ones(1000, dtype))
    y = x * 2
    early = y[3] + y[::2].sum()
    both = y + other  # sends one array to both of its inputs, between the pieces
    (early + both.sum() + 5 * y[3] + y[-1]).backward()
    want = np.ones(1000, dtype)
    want[::2] += 1
    want[[3, -1]] += 6, 1
    np.testing.assert_array_equal(x.grad, 2 * want, strict=True)
    np.testing.assert_array_equal(other.grad, np.ones(1000))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_loop_over_a_long_array_at_every_order_and_compiled(dtype):
    def looped(x):
        return sum(x[i, 0] * x[i - 1, 1] ** 2 + x[i].sum() for i in range(len(x)))

    def whole(x):
        return (x[:, 0] * x[np.arange(len(x)) - 1, 1] ** 2).sum() + x.sum()

    x = np.random.default_rng(0).integers(-3, 4, (150, 2)).astype(dtype)
    for derive in (
        autograd.grad,
        lambda f: autograd.jit(autograd.grad(f)),
        lambda f: lambda x: autograd.hvp(f, x, x),
        lambda f: autograd.grad(lambda x: (autograd.grad(f)(x) ** 2).sum()),
    ):
        np.testing.assert_array_equal(derive(looped)(x), derive(whole)(x), strict=True)


def test_a_star_import_hides_none_of_pythons_own_names():
    assert not {*autograd.__all__} & {*dir(builtins), *sys.stdlib_module_names}


@pytest.mark.parametrize("size", [4, 400])
def test_indexing_sends_nothing_to_a_result_that_was_frozen_since(size):
    x = Tensor(np.ones(size))
    doubled = 2 * x
    y = doubled[0] + x[1]
    doubled.requires_grad = False
    y.backward()
    assert_array_equal(x.grad[:2], [0, 1])


def test_an_auxiliary_result(run):
    def f(x):
        return (x**2).sum(), {"twice": 2 * x, "name": "f"}

    slope, aux = run(grad(f, has_aux=True), np.array([1.0, 3.0]))
    assert_array_equal([slope, aux["twice"]], [[2, 6], [2, 6]], strict=False)
    assert type(aux["twice"]) is np.ndarray and aux["name"] == "f"
    (value, aux), _ = ag.vmap(ag.value_and_grad(lambda x: (x * x, x**3), has_aux=True))([2.0])
    assert (value, aux) == (4, 8)
    assert grad(lambda y: grad(lambda x: (x * x, x * y), has_aux=True)(3.0)[1])(1.0) == 3


@pytest.mark.parametrize(
    "residuals",
    [
        lambda y, fit: y - fit,
        lambda y, fit: fit - y,
        np.subtract,
        np.ma.subtract,
        lambda y, fit: y > fit,
    ],
)
def test_a_masked_array_is_refused(residuals, run):
    y, t = np.ma.masked_invalid([2, 4, np.nan]), np.array([1.0, 2.0, 3.0])
    with pytest.raises(TypeError, match="mask"):
        run(ag.grad(lambda p: (residuals(y, p * t) ** 2).sum()), 1.0)


def test_plotting_a_tracked_tensor_says_what_to_write():
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots()
    with pytest.raises(TypeError, match=r"x\.data"):
        axes.imshow(Tensor(np.eye(2)))


def test_a_rule_that_forgets_out():
    with pytest.raises(TypeError, match="g, out, x"):
        ag.primitive("square", np.square, lambda g, x: 2 * g * x)


def test_an_array_that_is_a_setting_of_a_users_op_may_be_refilled():
    scaled = ag.primitive("scaled", lambda x, by: x * by, lambda g, out, x, by: g * by)
    x, factors = Tensor([1.0, 1.0]), np.array([2.0, 3.0])
    y = scaled(x, by=factors).sum()
    factors[:] = 0
    y.backward()
    assert_array_equal(x.grad, [2, 3])
