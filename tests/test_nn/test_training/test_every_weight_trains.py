"""A weight that looks like a parameter trains, or something says so. What is frozen stays."""

import copy
import functools
import sys
import types
import warnings

import numpy as np
import pytest

import autograd
import nn
import optim
from autograd import Tensor, Value, no_grad

X = np.random.default_rng(0).normal(size=(24, 2))
Y = X @ [1.0, -2.0]
fit = functools.partial(nn.fit, progress=False, epochs=3, compile=False)
pytestmark = pytest.mark.filterwarnings("error::nn.TrainingWarning")


def module(build, forward=None):
    return type("Mine", (nn.Module,), {"__init__": build, "forward": forward})()


def scaled():
    return 0.1 * Tensor([1.0, 1.0])


@pytest.mark.parametrize(
    "make",
    [
        scaled,
        lambda: Value(1.0) / 2,
        lambda: [scaled()],
        lambda: {"a": (scaled(),)},
        lambda: Tensor(np.eye(2)).T,
    ],
)
def test_a_computed_weight_is_refused_when_the_module_is_built(make):
    with pytest.raises(TypeError, match=r"Mine\.w .*nn\.Parameter"):
        module(lambda self: setattr(self, "w", make()))


def test_a_computed_weight_is_refused_later_too_but_a_loss_may_be_kept():
    layer, other = nn.Linear(2, 1), nn.Tanh()
    with pytest.raises(TypeError, match=r"nn\.Parameter"):
        layer.gain = scaled()
    layer.loss = other.loss = layer(X).sum()
    assert list(layer.state_dict()) == ["weight", "bias"]


def test_a_parameter_made_from_a_result_trains_and_is_saved():
    model = module(lambda s: setattr(s, "w", nn.Parameter(scaled())), lambda s, x: x @ s.w)
    fit(model, X, Y, optim.LBFGS(model.parameters()), epochs=20)
    np.testing.assert_allclose(model.state_dict()["w"], [1, -2], atol=1e-6)
    assert isinstance(model.w, nn.Parameter) and not isinstance(scaled(), nn.Parameter)


class Masked(nn.Linear):
    def forward(self, x):
        self.weight *= np.array([1.0, 0.0])
        return super().forward(x)


def test_masking_a_weight_in_forward_leaves_it_a_parameter():
    layer = Masked(2, 1)
    weight = layer.weight
    with pytest.raises(TypeError, match="local variable"):
        layer(X)
    assert layer.parameters()[0] is weight and weight.requires_grad


def test_masking_a_weight_in_a_list_is_refused():
    def forward(self, x):
        self.ws[0] = self.ws[0] * 0.5
        return x @ self.ws[0]

    with pytest.raises(TypeError, match=r"Mine\.ws"):
        module(lambda self: setattr(self, "ws", [Tensor([1.0, 1.0])]), forward)(X)


def test_a_parameter_is_replaced_only_by_a_parameter():
    layer, neuron = nn.Linear(2, 1), nn.Neuron(2)
    before = layer.parameters() + neuron.parameters()
    for owner, name, make in [
        (layer, "weight", lambda: layer.weight * 0.1),
        (layer, "weight", lambda: np.zeros((1, 2))),
        (neuron, "b", lambda: neuron.b - 1),
        (neuron, "b", lambda: 0.0),
        (neuron, "w", lambda: [w * 2 for w in neuron.w]),
    ]:
        with pytest.raises(TypeError, match=r"\.data"):
            setattr(owner, name, make())
        with no_grad(), pytest.raises(TypeError, match=r"\.data"):
            setattr(owner, name, make())
    assert all(
        a is b for a, b in zip(layer.parameters() + neuron.parameters(), before, strict=True)
    )
    with no_grad():
        layer.weight = nn.Parameter(layer.weight * 2, requires_grad=False)
    layer.bias = None
    assert [(name, p.label) for name, p in layer.named_parameters()] == [("weight", "weight")]


class Keeping(nn.Module):
    def __init__(self):
        self.layer, self.hidden = nn.Linear(2, 1), None
        self.register_buffer("level", 0.0)

    def forward(self, x):
        self.state = Tensor([0.0])
        self.state = self.state + 1
        self.hidden = self.layer(x)
        self.all = [self.hidden]
        self.level = 0.5 * self.level.detach() + 0.5 * self.hidden.mean()
        return self.hidden


def test_kept_activations_never_become_parameters_and_buffers_stay(tmp_path):
    model = Keeping()
    for use in (lambda: fit(model, X, Y), lambda: nn.predict(model, X), lambda: model(X)):
        use()
        assert set(model.state_dict()) == {"layer.weight", "layer.bias", "level"}
    np.testing.assert_equal(copy.deepcopy(model).state_dict(), model.state_dict())
    nn.save(model, tmp_path / "m")
    assert nn.load(tmp_path / "m", into=Keeping()).level.item() == model.level.item() != 0


def test_values_in_an_object_array_train():
    def build(self):
        self.w = np.empty(2, object)
        self.w[0], self.w[1] = Value(0.0), Value(0.0)

    model = module(build, lambda self, x: x[:, 0] * self.w[0] + x[:, 1] * self.w[1])
    fit(model, X, Y, optim.LBFGS(model.parameters()), epochs=20)
    assert model.state_dict() == pytest.approx({"w.0": 1, "w.1": -2})


def test_fit_names_the_weights_that_the_optimizer_lacks():
    model = nn.Sequential(nn.Linear(2, 1))
    opt = optim.SGD(model.parameters())
    with pytest.warns(nn.TrainingWarning, match="'1.weight', '1.bias'"):
        fit(model.append(nn.Linear(1, 1)), X, Y, opt)
    model[1].freeze()
    fit(model, X, Y, opt)


def test_fit_names_weights_that_the_model_hides_or_does_not_use():
    def hide(self):
        self.b, self.box = Value(0.0), types.SimpleNamespace(w=Tensor([1.0, 1.0], "gain"))

    model = module(hide, lambda self, x: x @ self.box.w + self.b)
    with pytest.warns(nn.TrainingWarning, match="computes with 'gain'"):
        fit(model, X, Y)
    model.box.w = scaled()
    with pytest.warns(nn.TrainingWarning, match=r"a Tensor of shape \(2,\)"):
        fit(model, X, Y)
    model.box.w, model.spare = np.ones(2), Value(1.0)
    with pytest.warns(nn.TrainingWarning, match="did not train 'spare'"):
        fit(model, X, Y)


@pytest.mark.parametrize("method", [optim.Adam, optim.LBFGS])
@pytest.mark.parametrize("how", ["freeze and eval", "freeze", "a slice", "by hand", "from a file"])
def test_a_frozen_base_keeps_its_outputs(how, method, tmp_path):
    base = nn.Sequential(
        nn.Linear(2, 3), nn.BatchNorm1d(3), nn.BatchNorm1d(3, affine=False), nn.Dropout()
    )
    model = nn.Sequential(*(base if how in ("a slice", "from a file") else [base]), nn.Linear(3, 1))
    if how == "by hand":
        for p in base.parameters():
            p.requires_grad = False
    else:
        base.freeze().train(how != "freeze and eval")
    if how == "from a file":
        nn.save(model, tmp_path / "m")
        model = nn.load(tmp_path / "m")
    features, head = nn.predict(model[:-1], X), copy.deepcopy(model[-1])
    fit(model, X, Y, method(model.parameters()), validation=(X, Y))
    np.testing.assert_array_equal(nn.predict(model[:-1], X), features)
    fit(head, features, Y, method(head.parameters()))
    np.testing.assert_allclose(model[-1].weight.data, head.weight.data, atol=1e-9)
    for p in model.parameters():
        p.requires_grad = True
    fit(model, X, Y)
    assert model.buffers()[-1].item() > 0


@pytest.mark.parametrize("eta_min", [0.0, 1e-6])
def test_a_schedule_that_has_ended_is_no_start_for_another(eta_min):
    model = nn.Linear(2, 1)
    opt = optim.SGD(model.parameters(), 0.1)
    fit(model, X, Y, opt, schedule=optim.CosineAnnealingLR(opt, 3, eta_min))
    with pytest.raises(ValueError, match=r"set optimizer\.lr"):
        optim.CosineAnnealingLR(opt, 3, eta_min)
    if not eta_min:
        for go_on in (lambda: optim.StepLR(opt, 2), lambda: fit(model, X, Y, opt)):
            with pytest.raises(ValueError, match=r"set optimizer\.lr"):
                go_on()


@pytest.mark.parametrize("wrap", [lambda f: f, autograd.jit], ids=["eager", "compiled"])
@pytest.mark.parametrize("order", [1, -1])
def test_schedules_stepped_together_give_pytorchs_rates(torch, order, wrap):
    def schedules(lib, opt):
        return [lib.ExponentialLR(opt, 0.9), lib.CosineAnnealingLR(opt, 5, 0.01)][::order]

    opt, oracle = optim.SGD([Value(0.0)], 1.0), torch.optim.SGD([torch.zeros(1)], 1.0)
    ours, theirs = schedules(optim, opt), schedules(torch.optim.lr_scheduler, oracle)
    step = wrap(lambda: [schedule.step() for schedule in ours])
    for _ in range(17):
        step(), oracle.step(), [schedule.step() for schedule in theirs]
        assert opt.lr == pytest.approx(oracle.param_groups[0]["lr"], rel=1e-12)


def test_a_file_that_matches_no_name_is_refused(tmp_path):
    nn.save(nn.Linear(2, 1), tmp_path / "m")
    with pytest.raises(ValueError, match="no name matches"):
        nn.load(tmp_path / "m", into=nn.Sequential(nn.Linear(2, 1)), strict=False)


@pytest.mark.parametrize("has_settings", [True, False])
@pytest.mark.parametrize(
    ("saved", "other"),
    [
        (nn.LeakyReLU(0.3), nn.LeakyReLU()),
        (nn.GELU(), nn.GELU("tanh")),
        (nn.Softmax(0), nn.Softmax()),
        (nn.LayerNorm(2), nn.LayerNorm(2, eps=0.1)),
        (nn.Layer(2, 1, activation=nn.Threshold(1)), nn.Layer(2, 1, activation="threshold")),
    ],
)
def test_a_file_does_not_go_into_a_model_with_other_settings(saved, other, has_settings, tmp_path):
    path = tmp_path / "m"
    nn.save(nn.Sequential(nn.Linear(2, 2), saved, nn.Dropout(0.1)), path)
    if not has_settings:  # as version 0.1 wrote it
        header, arrays = nn.saving.archive.read(path)
        del header["settings"]
        nn.saving.archive.write(path, header, arrays)
    model = nn.Sequential(nn.Linear(2, 2), other, nn.Dropout(0.1))
    before = model.state_dict()
    with pytest.raises(ValueError, match=r"layer '1.*' has \w+=.* there"):
        nn.load(path, into=model)
    np.testing.assert_equal(model.state_dict(), before)
    nn.load(path, into=model, strict=False)
    nn.load(path, into=nn.Sequential(nn.Linear(2, 2), saved, nn.Dropout(0.5)))


def test_fit_needs_no_standard_error(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    with warnings.catch_warnings(action="error"):
        assert nn.fit(nn.Linear(2, 1), X, Y, epochs=2, compile=False).status == "finished"
