import math
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import autograd as ag
import nn
from autograd import GradcheckError, Tensor, Value, gradcheck, primitive
from autograd.base.primitive import PRIMITIVES
from autograd.ops.special import FromSciPy
from tests.test_autograd.test_ops.library_rows import LIBRARY
from tests.test_autograd.test_ops.rows import CASES

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
X = np.array([[0.3, -0.8, 1.1], [0.6, 1.5, -0.4]])


def failure(f, *args, **options):
    with pytest.raises(GradcheckError) as caught:
        gradcheck(f, *args, **options)
    return caught.value


def sine(rule):
    return primitive("sine", np.sin, rule)


def corrupted(op, position, how):
    """The op's rules, with the one at `position` spoiled."""
    rule = op.rules[position]

    def changed(g):
        if isinstance(g, tuple) or g is None:  # an op with several results
            return g and type(g)(map(changed, g))
        return g * 0 + 1 if "ignored" in how else g * (-1 if how == "sign flipped" else 1.001)

    def spoiled(g, *args, **params):
        return rule(changed(g), *args, **params)

    return (*op.rules[:position], spoiled, *op.rules[position + 1 :])


# Rules of zero.
FLAT = ("sign", "step", "floor", "ceil", "trunc", "rint", "round", "floor_divide", "cusp")
RULES = [
    (name, position)
    for name in CASES
    if name not in FLAT
    and (name not in LIBRARY or name in ("solve", "cholesky", "eigh", "convolve", "jv"))
    and (name == "gammaln" or not isinstance(PRIMITIVES[name].array, FromSciPy) or name in LIBRARY)
    and name not in ("part", "moments", "loop")  # and these have no formula to spoil
    for position, rule in enumerate(PRIMITIVES[name].rules)
    if rule is not None
]


@pytest.mark.parametrize(
    "how", ["sign flipped", "constant factor 1.001", "upstream gradient ignored"]
)
@pytest.mark.parametrize(("name", "position"), RULES)
def test_a_corrupted_rule_is_named(name, position, how, monkeypatch):
    op, named = PRIMITIVES[name], []
    # Not the op itself, or two flipped signs would cancel.
    before, after = (ag.sin, ag.erf) if name in ("sinh", "tanh") else (ag.sinh, ag.tanh)
    monkeypatch.setattr(op, "rules", corrupted(op, position, how))
    for f, *arguments in CASES[name]:

        def composite(*args, f=f):
            return after(0.3 * f(*(before(0.9 * x) for x in args)) + 0.2)

        try:
            gradcheck(composite, *arguments)  # in some cases this input is not selected
        except GradcheckError as error:
            named.append((error.op, error.pattern))
            break
    # The rule of softmax turns an even gradient into zero.
    assert named in ([(name, how)], [(name, "always zero" if name == "softmax" else how)])


@pytest.mark.parametrize("seed", range(20))
def test_no_false_alarm_on_random_programs(random_program, seed):
    f, arguments = random_program(seed)
    assert gradcheck(f, *arguments, order=1 + (seed % 4 < 2)).kinks == ()


HARD = {
    "tiny": (lambda op, x: 1e-8 * op(x), 0.7),
    "minute": (lambda op, x: 1e-200 * op(x), 0.7),
    "huge": (lambda op, x: 1e200 * op(x), 0.7),
    "offset": (lambda op, x: 1e9 + op(x), 0.7),
    "lost in an offset": (lambda op, x: 1e18 + op(x), 0.7),
    "cancelling": (lambda op, x: (op(x) + 1e8) - 1e8, 0.7),
    "a small part": (lambda op, x: x + 1e-8 * op(x), 0.7),
    "steep": (lambda op, x: op(1e6 * x), 0.7),
    "steep and offset": (lambda op, x: 1e9 + op(1e4 * x), 0.7),
    "periodic": (lambda op, x: op(2 * np.pi * 1024 * x), 0.0),
    "far out": (lambda op, x: op(x), 1e7),
    "exponential": (lambda op, x: np.exp(700 * op(x)), 1.4),
    "a narrow bump": (lambda op, x: x + np.exp(-((1e6 * op(x)) ** 2)), 5e-7),
    "log near 0": (lambda op, x: np.log(op(x)), 1e-12),
    "log very near 0": (lambda op, x: np.log(op(x)), 1e-100),
    "near a pole": (lambda op, x: 1 / op(x), 1e-9),
    "arccos near 1": (lambda op, x: np.arccos(1 - op(x)), 1e-8),
    "near a kink": (lambda op, x: ag.relu(op(x)), 1e-9),
    "near a jump": (lambda op, x: ag.step(x) + op(x), 1e-7),
    "float32 inside": (lambda op, x: ag.astype(op(x), np.float32), 0.7),
}


@pytest.mark.parametrize("name", HARD)
def test_hard_functions_pass_when_right_and_fail_when_wrong(name):
    f, point = HARD[name]
    assert gradcheck(lambda x: f(np.sin, x), point)
    right, wrong = sine(lambda g, out, x: g * np.cos(x)), sine(lambda g, out, x: -g * np.cos(x))
    assert gradcheck(lambda x: f(right, x), point)
    error = failure(lambda x: f(wrong, x), point)
    assert (error.op, error.pattern) == ("sine", "sign flipped")


@pytest.mark.parametrize("slope", [1.0, 1e-8])
def test_the_wrong_sign_and_then_the_right_one(slope):
    failure(primitive("line", lambda x: slope * x, lambda g, out, x: -g * slope), 1.0)
    assert gradcheck(primitive("line", lambda x: slope * x, lambda g, out, x: g * slope), 1.0)


def test_an_error_of_1e_8_in_a_slope_of_1():
    assert failure(sine(lambda g, out, x: g * (np.cos(x) + 1e-8)), 0.2).op == "sine"


@pytest.mark.parametrize(
    "forward", [lambda x: np.float32(np.sin(x)), lambda x: (np.sin(x) + 1e7) - 1e7]
)
def test_noise_that_the_graph_does_not_show(forward):
    for point in np.linspace(0.1, 1.3, 7):
        assert gradcheck(primitive("noisy", forward, lambda g, out, x: g * np.cos(x)), point)
        failure(primitive("noisy", forward, lambda g, out, x: 1.1 * g * np.cos(x)), point)


@pytest.mark.parametrize("gap", [20.0, 28.0, 32.0, 35.0, 37.0, 60.0])
def test_a_slope_that_rounds_away_inside_a_kernel(gap):
    assert gradcheck(lambda x: 1e6 * ag.log_softmax(x)[0], np.array([gap, 0.0]), order=2)


def test_a_slope_where_the_function_is_flat():
    ramp = primitive("ramp", lambda x: max(x, 0), lambda g, out, x: g * (1 if x > 0 else 1e-8))
    assert failure(ramp, -1e-3).op == "ramp"


def test_a_kernel_that_raises_outside_its_domain():
    assert gradcheck(primitive("ln", math.log, lambda g, out, x: g / x), 1e-6)


def test_the_message_names_everything():
    wrong = sine(lambda g, out, x: 2 * g * np.cos(x))

    def model(scale, params):
        hidden = wrong(params["w"][1, 1:])
        return (scale * hidden).sum()

    error = failure(model, 3.0, {"w": X})
    assert isinstance(error, AssertionError)
    assert (error.op, error.input, error.index) == ("sine", "params['w']", (1, 1))
    assert (error.analytic, error.numeric) == pytest.approx((6 * np.cos(1.5), 3 * np.cos(1.5)))
    assert error.source.text == 'hidden = wrong(params["w"][1, 1:])'
    for part in ("'sine'", "factor 2", "params['w'][1, 1]", "0.424423", "0.212212", "written at"):
        assert part in str(error)


@pytest.mark.parametrize(
    ("rule", "pattern"),
    [
        (lambda g, out, x: np.cos(x), "upstream gradient ignored"),
        (lambda g, out, x: 0 * g, "always zero"),
        (lambda g, out, x: g * np.sin(x), None),
        (lambda g, out, x: abs(g) * np.cos(x), "not linear in g"),
        (lambda g, out, x: g * np.nan, "not finite"),
    ],
)
@pytest.mark.parametrize("point", [0.3, X, np.linspace(0.1, 1, 100)], ids=np.size)
def test_patterns(rule, pattern, point):
    error = failure(sine(rule), point)
    assert (error.op, error.pattern) == ("sine", pattern)


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


def with_rule(forward, rule, *others):
    op = primitive("mine", forward, rule, *[None] * len(others))
    return lambda x: op(x, *others)


@pytest.mark.parametrize(
    "f",
    [
        with_rule(softmax, lambda g, out, x: g * out * (1 - out)),  # only the diagonal is right
        with_rule(np.matmul, lambda g, out, a, b: g @ b, np.array([[1.0, 6], [7, 4]])),
        with_rule(np.cumsum, lambda g, out, x: g.reshape(x.shape)),
        with_rule(np.flipud, lambda g, out, x: g),
        with_rule(np.multiply, lambda g, out, x, y: 2 * g, 3.0),  # a factor, but not a constant one
        with_rule(np.sin, lambda g, out, x: g * np.cos(x) * [[2, 2], [2, 1]]),
        with_rule(np.sin, lambda g, out, x: g * np.cos(x) * [[0, 1], [1, 1]]),
        with_rule(np.abs, lambda g, out, x: -g),  # the sign is right in one entry
    ],
)
def test_a_hint_that_fits_only_some_entries_is_not_given(f):
    error = failure(f, X[:, :2])
    assert (error.op, error.pattern) == ("mine", None)


def test_the_right_one_of_two_rules_is_blamed():
    times = primitive("times", np.multiply, lambda g, out, x, y: g * y, lambda g, out, x, y: g * y)
    error = failure(times, 2.0, 3.0)
    assert "for input 1" in str(error)
    assert error.input == "args[1]"


def test_one_wrong_entry_among_many():
    x = np.linspace(0.1, 1, 20_000)
    marked = np.where(np.arange(x.size) == 12_345, 1.01, 1.0)
    wrong = sine(lambda g, out, x: g * np.cos(x) * marked)
    assert failure(lambda x: wrong(x).mean(), x).index == (12_345,)


def test_second_order():
    hidden = sine(lambda g, out, x: g * np.cos(ag.detach(x)))
    assert gradcheck(lambda x: hidden(x * x), X)
    error = failure(lambda x: hidden(x * x), X, order=2)
    assert error.op == "sine"
    assert "order 2" in str(error)
    assert gradcheck(lambda x, y: np.tanh(x) * y**3, 0.3, 0.8, order=3).order == 3


@pytest.mark.parametrize(
    "f", [abs, ag.relu, ag.step, np.sqrt, lambda x: np.maximum(x, 0) - 3 * ag.relu(-x)]
)
def test_a_kink_is_not_a_bug(f):
    with pytest.warns(UserWarning, match=r"no derivative to check in x\[1\]:"):
        assert gradcheck(f, np.array([0.5, 0.0])).kinks == ("x[1]",)


def test_a_bug_at_a_kink_is_still_a_bug():
    def ramp(slope):
        return primitive("ramp", lambda x: max(x, 0), lambda g, out, x: g * slope)

    with warnings.catch_warnings(action="ignore"):
        assert gradcheck(ramp(0.5), 0.0)
    assert failure(ramp(-1.0), 0.0).op == "ramp"


@pytest.mark.parametrize(
    ("f", "op", "pattern"),
    [
        (lambda x: ag.relu(x) - ag.relu(-x), "relu", "kink"),
        (lambda x: np.exp(x) * (x + 1).detach(), "*", "cut"),
        (lambda x: x + math.sin(x.item()), "+", "cut"),
        (lambda x: x + Value(x.data), "+", "cut"),
        (lambda x: 2 * x.data, None, "cut"),
        (lambda x: np.where(x == 0, 0, np.sin(x)), "where", "branch"),
        (lambda x: np.sqrt(x**4), "sqrt", "not finite"),
    ],
)
def test_a_wrong_gradient_from_right_rules(f, op, pattern):
    error = failure(f, 0.0)
    assert (error.op, error.pattern) == (op, pattern)


def test_a_wrong_rule_in_an_unselected_branch_does_not_matter():
    root = primitive("root", np.sqrt, lambda g, out, x: g / (2 * np.sqrt(x)))
    assert gradcheck(lambda x: np.where(x > 0, root(x), 0), X)


def network(dtype):
    layers = [nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Tanh(), nn.Dropout(0.4), nn.Linear(4, 2)]
    return nn.Sequential(*layers).astype(dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_model_is_checked_and_left_as_it_was(dtype):
    model, x, labels = network(dtype), np.vstack([X, X**2]).astype(dtype), np.array([0, 1, 1, 0])
    nn.cross_entropy(model(x), labels).backward()
    state, grads = model.state_dict(), [p.grad.copy() for p in model.parameters()]
    draws = ag.random.generator().bit_generator.state

    assert gradcheck(model, x).entries == model.num_parameters() + x.size
    assert "model.0.weight" in gradcheck(lambda: nn.cross_entropy(model(x), labels)).inputs
    assert gradcheck(lambda m, y: nn.cross_entropy(m(x), y), model, labels, order=2)
    wrong = sine(lambda g, out, x: g * np.cos(x) * 1.00001)  # invisible in float32
    assert failure(lambda: wrong(model(x))).input == "model.0.weight"

    for name, numbers in model.state_dict().items():
        assert numbers.dtype == state[name].dtype
        assert_array_equal(numbers, state[name])
    for p, grad in zip(model.parameters(), grads, strict=True):
        assert_array_equal(p.grad, grad, strict=True)
    assert ag.random.generator().bit_generator.state == draws


def test_a_scalar_model():
    model = nn.MLP(2, [3, 1])
    assert gradcheck(model, [0.5, -1.0]).entries == 13 + 2


def test_a_parameter_whose_gradient_is_cut():
    model = nn.Linear(3, 2)
    error = failure(lambda: X @ model.weight.T + model.bias.data)
    assert (error.input, error.pattern) == ("model.bias", "cut")


def test_a_compiled_function():
    assert gradcheck(ag.jit(lambda x: np.tanh(x).sum(), quiet=True), X, order=2)


def test_arguments_as_users_have_them():
    w = Tensor(X)
    assert gradcheck(lambda x: x**3, 2).entries == 1
    assert gradcheck(lambda x: x[0] * x[1], [1, 2.5]).entries == 2
    assert gradcheck(lambda x: x * w.data, 2.0).inputs == ("x",)
    assert gradcheck(lambda x, axis: x.max(axis), X, 1).inputs == ("x",)
    assert gradcheck(lambda x: {"a": x * w, "b": [x.sum()]}, w * 2).inputs == ("x", "w")
    assert gradcheck(lambda x: ag.log_softmax(x + np.array([0, -np.inf, 0])), X)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: gradcheck(Value(1.0)), TypeError, "takes a function"),
        (lambda: gradcheck(np.sin, 1.0, order=0), ValueError, "order"),
        (lambda: gradcheck(np.sin, 1j), TypeError, "complex"),
        (lambda: gradcheck(lambda: 1.0), ValueError, "nothing to check"),
        (lambda: gradcheck(lambda x: 2 * np.log(x), -1.0), GradcheckError, "begins at 'log'"),
        (
            lambda: gradcheck(lambda x: x * np.random.default_rng().random(), 1.0),
            ValueError,
            "another result each time",
        ),
    ],
)
def test_bad_input(call, kind, message):
    with pytest.raises(kind, match=message):
        call()
