from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import special

import autograd as ag
import nn
from autograd import Tensor, Value, explain

both_classes = pytest.mark.parametrize("leaf", [Value, Tensor])


@both_classes
def test_the_first_op_is_blamed_and_not_the_last(leaf):
    x = leaf(-1.0)
    found = explain(np.tanh(2 * np.log(x)) ** 2)
    assert (found.op, found.phase, found.operands, found.source) == ("log", "forward", (-1,), None)
    assert [node.op.name for node in found.path] == ["log", "*", "tanh", "**"]
    assert x.grad == 0


@pytest.mark.parametrize("kind", [float, np.array])
@pytest.mark.parametrize(
    ("f", "point", "op", "phase"),
    [
        (lambda x: x * np.log(x), 0, "log", "forward"),
        (lambda x: np.exp(x) / np.exp(x), 800, "exp", "forward"),
        (lambda x: 1 + 1 / x, 0, "/", "forward"),
        (lambda x: ag.sign(np.sqrt(x)), -1, "sqrt", "forward"),
        (lambda x: ag.relu(np.sqrt(x)), -1, "sqrt", "forward"),
        (lambda x: ag.sum([x, ag.dot([x, x], [1.0, np.log(x)])]), -1, "log", "forward"),
        (lambda x: np.where(x > 0, np.log(x), 1) + np.sqrt(x), -1, "sqrt", "forward"),
        (lambda x: np.tanh(np.exp(x)) + np.log(-x), 800, "log", "forward"),
        (lambda x: np.cos(np.sqrt(x)), 0, "sqrt", "backward"),
        (lambda x: 3 * np.arcsin(2 * x), 0.5, "arcsin", "backward"),
        (lambda x: np.arccos(x) + np.sqrt(ag.relu(x)), -1, "arccos", "backward"),
        (lambda x: 1 / (1 + np.exp(-x)), -1000, None, None),
        (lambda x: np.where(x > 0, np.sqrt(x), 0), -1, None, None),
        (lambda x: np.sqrt(ag.relu(x)), -1, None, None),
        (np.tanh, 1, None, None),
    ],
)
def test_who_is_blamed(f, point, op, phase, kind):
    found = explain(f, kind(float(point)))
    assert (found.op, found.phase) == (op, phase)
    assert (f"'{op}'" if op else "No NaN") in str(found)


def test_index_operands_and_source_line():
    def loss(x, scale):
        ratio = scale / x
        return ratio[1].sum()

    found = explain(loss, np.array([[0.0, 1, 2], [3, 4, 0]]), -2.0)
    assert (found.op, found.index, found.operands, found.value) == ("/", (1, 2), (-2, 0), -inf)
    for part in ("[1, 2]", "−2, 0", "division by zero", "ratio = scale / x", "/ → index → sum"):
        assert part in str(found)


def test_a_row_that_was_left_out_is_not_blamed():
    x = Tensor([[-1, 1], [800, 1]])
    assert explain((np.exp(np.log(x) ** 4) @ np.ones(2))[1]).op == "exp"


def test_bad_data_is_blamed():
    leaf = explain((Tensor([1, nan], label="x") * 2).sum())
    assert (leaf.op, leaf.index) == (None, (1,))
    assert "'x' already holds NaN at index [1]" in str(leaf)
    constant = explain(nn.Linear(2, 3)(np.array([[1, 2], [nan, 4]])).sum())
    assert "constant that 'linear' was given already holds NaN at index [1, 0]" in str(constant)


def test_a_mask_of_minus_infinity_is_blamed_last():
    x = Tensor([1, 2, -3])
    assert explain(ag.softmax((x + np.array([-inf, 0, 0])) + np.sqrt(x)).sum()).op == "sqrt"


def test_overflow_in_float32():
    assert "too large for float32" in str(explain(np.exp, np.float32([1, 100])))


def test_shares_that_overflow_only_in_their_sum():
    assert "their sum is not" in str(explain(lambda x: x * 1e308 + x * 1e308, 0.1))


def test_a_users_own_op():
    bad = ag.primitive("bad", lambda x: x, lambda g, out, x: g / (x - x))
    found = explain(lambda x: bad(x * 2).sum(), np.ones(2))
    assert (found.op, found.phase) == ("bad", "backward")


def test_rerunning_a_model_changes_nothing():
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    before = model.state_dict()
    assert explain(lambda: np.log(model(np.eye(2)))).op == "log"
    for name, numbers in model.state_dict().items():
        assert_array_equal(numbers, before[name])


def test_a_long_path_is_shortened():
    y = Value(-1.0).log()
    for _ in range(5000):
        y = y + 1
    assert len(str(explain(y))) < 400


def test_the_picture(tmp_path):
    found = explain(Value(-1.0, label="<b>").log().tanh())
    found.save(tmp_path / "why.svg")
    assert "made the first NaN" in (tmp_path / "why.svg").read_text("utf-8")
    assert "<img" in found._repr_mimebundle_()["text/html"]


def test_bad_input():
    with pytest.raises(TypeError, match="no graph"):
        explain(nan)
    with pytest.raises(TypeError, match="only after a function"):
        explain(Value(1.0), 2.0)


@pytest.mark.parametrize(
    ("f", "op", "reason"),
    [
        (lambda a: np.linalg.slogdet(np.log(a - 2))[1], "log", "x > 0"),
        (lambda a: np.linalg.slogdet(a * [[1], [0]])[1], "slogdet", "not singular"),
        (lambda a: np.log10(a - 1).sum(), "log10", "x > 0"),
        (lambda a: special.gammaln(a - 1).sum(), "gammaln", "pole"),
    ],
)
def test_library_functions_and_ops_with_several_results(f, op, reason):
    found = explain(f, np.array([[1.0, 2.0], [3.0, 5.0]]))
    assert found.op == op and reason in str(found)
