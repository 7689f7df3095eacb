"""Every row of the table against finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
from autograd.base.mode import changed_mode
from autograd.base.primitive import PRIMITIVES
from autograd.ops.indexing import ARRAY
from autograd.per_sample import parameter_jacobian
from autograd.transforms.functional import Recording
from autograd.transforms.jacobian import jacobian_of
from tests.test_autograd.test_ops.rows import CASES

each_row = pytest.mark.parametrize("name", CASES)


def nodes(arguments, dtype=np.float64):
    return [ag.Value(x) if np.ndim(x) == 0 else ag.Tensor(x.astype(dtype)) for x in arguments]


def differences(f, arguments, h=1e-4):
    """∂f/∂argument for each argument, by a five-point stencil on plain numbers."""

    def moved(place, index, step):
        x = np.array(arguments[place])
        x[index] += step
        return np.asarray(f(*arguments[:place], x if x.ndim else float(x), *arguments[place + 1 :]))

    def slope(*at):
        near, far = (moved(*at, k * h) - moved(*at, -k * h) for k in (1, 2))
        return (8 * near - far) / (12 * h)

    shape = np.shape(f(*arguments))
    return [
        np.stack([slope(i, at) for at in np.ndindex(np.shape(x))], -1).reshape(shape + np.shape(x))
        for i, x in enumerate(arguments)
    ]


def scalar(f, arguments):
    """f reduced to one number, so that its upstream gradient is neither even nor constant."""
    weights = np.random.default_rng(1).normal(size=np.shape(f(*arguments)))
    if weights.shape:
        return lambda *args: ag.sum(ag.sin(f(*args) + weights))
    return lambda *args: ag.sin(f(*args) + 0.3)


def assert_all_close(found, expected, tolerance=1e-7):
    for one, other in zip(found, expected, strict=True):
        assert np.shape(one) == np.shape(other)
        assert_allclose(one, other, rtol=tolerance, atol=tolerance)


def everything(arguments):
    return tuple(range(len(arguments)))


@each_row
def test_the_row_is_exercised(name):
    assert CASES[name], f"add a call of '{name}' to WRITTEN in rows.py"
    for f, *arguments in CASES[name]:
        made = []
        with changed_mode(on_node=made.append):
            f(*nodes(arguments))
        assert PRIMITIVES[name] in [node.op for node in made]


@each_row
def test_first_and_second_derivatives(name, run):
    for f, *arguments in CASES[name]:
        loss, places = scalar(f, arguments), everything(arguments)
        slopes = ag.grad(loss, places)

        def along_a_line(*args, slopes=slopes):
            return sum(ag.sum(g * (1.5 + i)) for i, g in enumerate(slopes(*args)))

        def both(*args, loss=loss, along_a_line=along_a_line, places=places):
            return *ag.value_and_grad(loss, places)(*args), ag.grad(along_a_line, places)(*args)

        value, first, second = run(both, *arguments)
        assert_allclose(value, loss(*arguments), rtol=1e-12)
        assert_all_close(first, differences(loss, arguments))
        assert_all_close(second, differences(along_a_line, arguments))


@each_row
def test_backward_fills_grad(name):
    for f, *arguments in CASES[name]:
        leaves, loss = nodes(arguments), scalar(f, arguments)
        loss(*leaves).backward()
        assert_all_close([x.grad for x in leaves], differences(loss, arguments))
        assert [type(x.grad) is float for x in leaves] == [type(x) is ag.Value for x in leaves]


@each_row
def test_jacobians(name):
    for f, *arguments in CASES[name]:

        def doubled(*args, f=f):  # so that even a Value gets a batch of gradients
            return ag.stack([f(*args), 2 * f(*args)])

        found = ag.jacobian(doubled, everything(arguments))(*arguments)
        assert_all_close(found, differences(doubled, arguments))


@each_row
def test_forward_mode(name, run):
    for f, *arguments in CASES[name]:
        found = run(ag.jacfwd(f, everything(arguments)), *arguments)
        assert_all_close(found, differences(f, arguments))


@each_row
def test_forward_mode_on_a_recorded_graph_and_with_masks(name):
    for f, *arguments in CASES[name]:

        def poisoned(*args, f=f):
            return f(*args) + ag.sum(ag.sqrt(sum(ag.sum(x * x) for x in args) * np.zeros(1)))

        expected = differences(f, arguments)
        for function in (f, poisoned):
            call = Recording(lambda args, function=function: function(*args), tuple(arguments))
            assert_all_close(jacobian_of(call, forward=True), expected)
        assert_all_close(ag.jacfwd(poisoned, everything(arguments))(*arguments), expected)


@each_row
def test_vmap_over_each_input_and_all(name):
    for f, *arguments in CASES[name]:
        places, slopes = everything(arguments), ag.grad(scalar(f, arguments), everything(arguments))
        for mapped in {places, *((place,) for place in places)}:
            examples = [
                [x * (1 + 0.01 * k) if i in mapped else x for i, x in enumerate(arguments)]
                for k in range(3)
            ]
            axes = tuple(0 if i in mapped else None for i in places)
            batch = [
                np.array([x[i] for x in examples]) if i in mapped else arguments[i] for i in places
            ]
            assert_all_close([ag.vmap(f, axes)(*batch)], [np.array([f(*x) for x in examples])])
            expected = [np.array(g) for g in zip(*(slopes(*x) for x in examples), strict=True)]
            assert_all_close(ag.vmap(slopes, axes)(*batch), expected)


@each_row
def test_per_sample_jacobians(name):
    """Each axis of the result is tried as that of the samples, with a shared weight before it."""
    for f, *arguments in CASES[name]:

        def model(w, f=f, arguments=arguments):
            return f(*(x * w[0] + 0.01 * w[1] for x in arguments))

        w = ag.Tensor([1.0, 0.0])
        (expected,) = differences(model, [w.data])
        assert_all_close([parameter_jacobian(model(w), [w])], [expected.reshape(-1, 2)])


@each_row
def test_hessian_blocks(name):
    for f, *arguments in CASES[name][-2:]:
        loss, places = scalar(f, arguments), everything(arguments)
        for place, blocks in enumerate(ag.hessian(loss, places)(*arguments)):
            assert_all_close(blocks, differences(ag.grad(loss, place), arguments))


@each_row
def test_a_careful_pass_gives_the_same_gradient(name):
    for f, *arguments in CASES[name]:
        shape = np.shape(f(*arguments))
        chosen = (np.arange(np.prod(shape)) % 2 == 0).reshape(shape) if shape else True

        def clean(*args, f=f, chosen=chosen):
            return ag.sum(ag.where(chosen, ag.sin(f(*args)), 0.0))

        def poisoned(*args, clean=clean):
            return clean(*args) + ag.where(False, sum(ag.sum(x * np.nan) for x in args), 0.0)

        found = ag.grad(poisoned, everything(arguments))(*arguments)
        assert_all_close(found, differences(clean, arguments))


# Like NumPy's, these raise on a NaN.
@pytest.mark.parametrize("name", [n for n in CASES if not n.startswith(("svd", "eig", "pinv"))])
def test_an_unselected_result_sends_back_exact_zeros(name):
    for f, *arguments in CASES[name]:

        def unselected(*args, f=f):
            return ag.sum(ag.where(False, f(*(x * np.nan for x in args)), 0.0))

        places = everything(arguments)
        for g in ag.grad(unselected, places)(*arguments):
            assert_array_equal(g, 0)
        for row in ag.hessian(unselected, places)(*arguments):
            for block in row:
                assert_array_equal(block, 0)


# SciPy itself gives float64 where one of these meets a Python float.
WIDENING = ("xlogy", "xlog1py", "beta", "betaln", "gammainc", "gammaincc", "hyp2f1")


@pytest.mark.parametrize("name", [n for n in CASES if n not in ("astype", "scalar", *WIDENING)])
def test_float32_stays_float32(name):
    for f, *arguments in CASES[name][name == "concatenate" :]:  # that one joins a float64 constant
        if any(map(np.ndim, arguments)):
            leaves = nodes(arguments, np.float32)
            out = f(*leaves)
            assert out.dtype == np.float32
            out.backward(np.ones(out.shape))
            assert all(x.grad.dtype == np.float32 for x in leaves if type(x) is ag.Tensor)
            expected = differences(lambda *args, f=f: np.sum(f(*args)), arguments)
            assert_all_close([x.grad for x in leaves], expected, 1e-4)


@each_row
def test_the_stepper_shows_the_same_gradient(name):
    for f, *arguments in CASES[name][:2]:
        leaves, loss = nodes(arguments), scalar(f, arguments)
        steps = ag.Stepper(loss(*leaves))
        assert all(str(step) for step in steps)
        found = [steps[-1].grads.get(x, 0 * x.data) for x in leaves]
        assert_all_close(found, differences(loss, arguments))


@pytest.mark.parametrize("seed", range(12))
def test_a_users_linear_op_under_masks(seed, run):
    """Its entries cancel, so its own action on a mask would say that nothing is reached."""
    draw = np.random.default_rng(seed)
    matrix = draw.integers(-2, 3, (5, 5)).astype(float)
    matrix[:, 0] -= matrix.sum(1)
    ahead = ag.primitive("ahead", lambda x: matrix @ x, lambda g, out, x: back(g))
    back = ag.primitive("back", lambda x: matrix.T @ x, lambda g, out, x: ahead(g))
    x, kept = draw.uniform(1, 2, 5), draw.permutation(5)[:3]

    def loss(x, linear=ahead):
        return ag.sum(linear(x * x)[kept] ** 2) + ag.where(False, ag.sum(x * np.nan), 0.0)

    (expected,) = differences(ag.grad(lambda x: loss(x, lambda v: matrix @ v)), [x])
    assert_all_close([run(ag.hessian(loss), x), ag.jacfwd(ag.grad(loss))(x)], [expected] * 2, 1e-6)


EDGES = [
    0.0,
    1.0,
    -1.0,
    0.5,
    2.0,
    -3.0,
    1e-300,
    800.0,
    -800.0,
    1e308,
    np.inf,
    -np.inf,
    np.nan,
]


@pytest.mark.parametrize(
    "name", [name for name in CASES if PRIMITIVES[name].scalar and len(PRIMITIVES[name].rules) < 3]
)
def test_value_and_tensor_agree_at_the_edges_of_the_floats(name):
    op = PRIMITIVES[name]
    if op.variadic:
        grids, on_arrays = np.meshgrid(EDGES, EDGES), None
    else:
        grids, on_arrays = np.meshgrid(*[EDGES] * len(op.rules)), op
    tensors = [ag.Tensor(grid.ravel()) for grid in grids]
    if on_arrays is None:
        twins = {"Σ": ag.sum, "dot": ag.prod, "logΣexp": ag.logsumexp}
        out = twins[name](ag.stack(tensors), 0)
    else:
        out = op(*tensors)
    out.backward(np.ones(out.shape))
    for i in range(out.size):
        values = [ag.Value(x.data[i]) for x in tensors]
        one = op(*values)
        one.backward()
        found = [one.data, *(x.grad for x in values)]
        assert all(type(number) is float for number in found)
        expected = [out.data[i], *(x.grad[i] for x in tensors)]
        undefined = any(x != x for x in values) or (op.variadic and not np.isfinite(one.data))
        compared = 1 if undefined else 3
        assert_allclose(found[:compared], expected[:compared], 1e-12, 1e-300, err_msg=f"{values}")


# The rows behind scan, while_loop and odeint are tested through those, in test_loops/.
@pytest.mark.parametrize("name", sorted(PRIMITIVES.keys() - {*CASES, "loop", "odeint's check"}))
def test_rows_without_a_derivative(name, run):
    op, x, y = PRIMITIVES[name], np.array([1.0, np.nan, -2.0, 0.0]), np.array([1.0, 0, 3, np.inf])
    if name in ("uniform", "normal"):
        draws = run(lambda: getattr(ag.random, name)(4000))
        mean, spread = (0.5, 12**-0.5) if name == "uniform" else (0, 1)
        assert_allclose([draws.mean(), draws.std()], [mean, spread], atol=0.05)
    elif name == "assignment":
        found = run(lambda at: op(at, key=(ARRAY,), shape=(3,), given=(2,)), np.array([2, 2]))
        assert_array_equal(found, [0, 1, 4])
    elif name == "searchsorted":
        found = run(lambda v: op(np.arange(3.0), v, side="right"), y)
        assert_array_equal(found, [2, 1, 3, 3])
    elif name == "detach":
        assert run(ag.grad(lambda x: x * op(x)), 3.0) == 3
    else:
        assert op.discrete, f"'{name}' has no rule and no test"
        operands = (y[::-1].copy(), x)[: getattr(op.array, "nin", 1)]
        prepare = (lambda v: v > 0) if name in "&|~" else (lambda v: v)
        function = op if isinstance(op.array, np.ufunc) else op.array
        found = run(lambda *args: function(*(prepare(ag.abs(v)) for v in args)), *operands)
        assert_array_equal(found, op.array(*(prepare(abs(v)) for v in operands)))
