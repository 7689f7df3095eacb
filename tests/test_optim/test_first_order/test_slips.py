"""The warnings of a first training loop. Everywhere else, the suite makes them errors."""

import copy
import linecache
import pickle
import warnings

import numpy as np
import pytest

import nn
import optim
from autograd import Tensor, Value, jit, softmax


@pytest.fixture(params=[lambda: Value(1.0), lambda: Tensor([1.0, -2.0])], ids=["Value", "Tensor"])
def make(request):
    return request.param


def loss_of(*weights):
    return sum(np.sum((w - 3) ** 2) for w in weights)


def no_backward(w, opt, old):
    opt.zero_grad()
    loss_of(w)


def cleared_too_late(w, opt, old):
    loss_of(w).backward()
    opt.zero_grad()


def not_cleared(w, opt, old):
    loss_of(w).backward()


def not_cleared_but_read(w, opt, old):
    assert np.isfinite(w.grad).all()
    loss_of(w).backward()
    loss_of(w).backward()
    assert np.isfinite(w.grad).all()


def not_cleared_but_clipped(w, opt, old):
    loss_of(w).backward()
    optim.clip_grad_norm_([w], 0.5)
    optim.clip_grad_value_([w], 0.1)


def old_loss(w, opt, old):
    opt.zero_grad()
    old.backward()


def old_loss_on_zeros(w, opt, old):
    w.grad = 0.0
    old.backward()


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(
    ("body", "remedy"),
    [
        (no_backward, "loss.backward()"),
        (cleared_too_late, "The order is"),
        (not_cleared, "Call zero_grad()"),
        (not_cleared_but_read, "Call zero_grad()"),
        (not_cleared_but_clipped, "Call zero_grad()"),
        (old_loss, "inside the loop"),
        (old_loss_on_zeros, "inside the loop"),
    ],
)
def test_a_slip_warns_once_with_the_line_and_the_remedy(make, body, remedy, grouped):
    w = make()
    opt, old = optim.Adam([{"params": [w]}] if grouped else [w], 0.1), loss_of(w)
    with pytest.warns(optim.StepWarning) as caught:
        for _ in range(5):
            body(w, opt, old)
            opt.step()
    [warning] = caught
    assert remedy in str(warning.message) and warning.filename == __file__
    assert linecache.getline(__file__, warning.lineno).strip() == "opt.step()"


def test_one_parameter_that_is_not_cleared_is_enough(make):
    w, b = make(), make()
    opt = optim.SGD([w, b], 0.1)
    with pytest.warns(optim.StepWarning, match="zero_grad"):
        for _ in range(2):
            w.grad = None
            loss_of(w, b).backward()
            opt.step()


def in_place(w):
    if isinstance(w, Tensor):
        w.grad[...] = 0
    else:
        w.grad *= 0


CLEARINGS = {
    "zero_grad": lambda w, opt: opt.zero_grad(),
    "zeros": lambda w, opt: opt.zero_grad(set_to_none=False),
    "assigned": lambda w, opt: setattr(w, "grad", 0.5 * w.grad),
    "in place": lambda w, opt: in_place(w),
    "compiled": lambda w, opt: jit(lambda: (opt.zero_grad(), loss_of(w).backward())[0])(),
}


@pytest.mark.parametrize("clear", CLEARINGS.values(), ids=CLEARINGS)
def test_accumulation_and_a_gan_are_no_slips(make, clear):
    d, g, unused, frozen = make(), make(), make(), make()
    frozen.requires_grad = False
    for_d, for_g = optim.SGD([d, unused, frozen], 0.01), optim.SGD([g], 0.01)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(4):
            clear(d, for_d)
            for _ in range(3):
                loss_of(d, g, frozen).backward()
            optim.clip_grad_norm_([d], 1.0)
            for_d.step()
            clear(g, for_g)
            loss_of(d, g).backward()  # adds to the gradient that `for_d` has used
            for_g.step()
    assert not caught


def test_shared_graphs_are_no_slips(make):
    a, b = make(), make()
    first, second = optim.SGD([a], 0.01), optim.SGD([b], 0.01)
    for _ in range(3):
        part = loss_of(a, b)
        total = 2 * part
        for opt, loss in [(first, total), (second, total), (first, part), (second, part + 1)]:
            opt.zero_grad()
            loss.backward()
            loss.backward()
            opt.step()
    assert np.all(a.data > make().data)


def test_gradients_by_hand_closures_and_frozen_models_are_no_slips(make):
    w = make()
    opt = optim.SGD([w], 0.1)
    for _ in range(2):
        loss_of(w).backward()
        w.grad = 1.0
        opt.step()
    opt.step()  # with the same gradient, on purpose
    assert np.allclose(w.data, make().data - 0.3)
    for _ in range(2):
        opt.step(lambda: loss_of(w))
    opt.zero_grad()
    w.requires_grad = False
    opt.step()


def test_a_step_compiles_between_plain_ones_and_the_optimizer_can_be_copied(make):
    w = make()
    opt = optim.Adam([w], 0.1)

    def step():
        opt.zero_grad()
        loss_of(w).backward()
        opt.step()

    compiled = jit(step)
    for _ in range(4):
        step()
        compiled()
    assert compiled.eager_reason is None
    for other in copy.deepcopy(opt), pickle.loads(pickle.dumps(opt)):
        other.step()


def test_a_power_written_with_a_caret_gets_a_hint(make):
    for wrong in (lambda x: x ^ 2, lambda x: 2 ^ x):
        with pytest.raises(TypeError, match=r"x \*\* 2"):
            wrong(make())


def test_plotting_a_list_of_losses_says_how(make):
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots()
    with pytest.raises(TypeError, match=r"losses.append\(loss.item\(\)\)"):
        axes.plot([loss_of(make()) for _ in range(3)])


def test_swapped_arguments_of_cross_entropy_are_named():
    z, y = Tensor(np.arange(12.0).reshape(4, 3)), np.array([0, 2, 1, 2])
    one_hot = np.eye(3)[y]
    for pair in (
        (y, z),
        (y, z.data),
        (y[:, None], z),
        (1, z[0]),
        (one_hot, z),
        (one_hot, softmax(z)),
    ):
        with pytest.raises(ValueError, match="swapped"):
            nn.cross_entropy(*pair)
    assert np.isclose(nn.cross_entropy(one_hot, y).item(), np.log(np.e + 2) - 1)
