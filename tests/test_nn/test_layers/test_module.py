import copy
import pickle

import numpy as np
import pytest

import autograd
import nn
import optim
from autograd import Tensor, Value
from autograd.graph.calls import calls_of

X = np.array([[1.0, 2.0], [3.0, -1.0], [0.0, 4.0]])


def network():
    return nn.Sequential(
        nn.Linear(2, 4, bias=False),
        nn.BatchNorm1d(4),
        nn.GELU(),
        nn.Dropout(0.2),
        nn.Residual(nn.LayerNorm(4), nn.Linear(4, 4), nn.LeakyReLU()),
        nn.Linear(4, 3),
    )


class Nested(nn.Module):
    def __init__(self):
        self.first = self.again = nn.Linear(2, 2)
        self.heads = {"a": [nn.Linear(2, 1)]}
        self.heads["a"][0].owner = self
        self.gain = Value(2.0)
        self.register_buffer("offset", [1.0])

    def forward(self, x):
        self.hidden = self.again(self.first(x))
        return self.gain * self.heads["a"][0](self.hidden) + self.offset


def test_nested_and_shared_parameters_are_listed_once():
    model = Nested()
    model(X)
    names = ["first.weight", "first.bias", "heads.a.0.weight", "heads.a.0.bias", "gain"]
    assert [name for name, _ in model.named_parameters()] == names
    assert model.num_parameters() == 10
    assert model.buffers() == [model.offset]
    assert set(model.state_dict()) == {*names, "again.weight", "again.bias", "offset"}
    assert repr(model).endswith("# 10 parameters")


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
@pytest.mark.parametrize("make", [Nested, network, lambda: nn.MLP(2, [3, 1], activation=np.tanh)])
def test_a_copy_is_equal_and_independent(make, duplicate):
    model = make().eval()
    twin = duplicate(model)
    assert twin.num_parameters() == model.num_parameters()
    out = twin(X)
    out.sum().backward()
    assert all(not np.any(p.grad) for p in model.parameters())
    np.testing.assert_array_equal(out.data, make_output(model))


def make_output(model):
    out = model(X).data
    model.hidden = None
    return out


def test_frozen_parameters_stay_put_even_with_an_old_gradient():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))
    sgd, before = optim.SGD(model.parameters(), lr=0.1), model.state_dict()
    model(X).sum().backward()
    model[0].freeze()
    model(X).sum().backward()
    sgd.step()
    moved = [name for name, now in model.state_dict().items() if (now != before[name]).any()]
    assert moved == ["1.weight", "1.bias"]
    assert repr(model).endswith("9 parameters, 6 frozen")
    assert model.unfreeze().num_parameters(trainable=True) == 9


INPUTS = [X, X.tolist(), X.astype(int), X.astype("float32"), Tensor(X)]


@pytest.mark.parametrize("x", INPUTS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_model_decides_the_precision(x, dtype):
    model = network().astype(dtype)
    out = model(x)
    losses = [
        nn.cross_entropy(out, [0, 1, 2], sample_weight=[1, 2, 3], label_smoothing=0.1),
        nn.huber_loss(out, np.eye(3)),
        nn.hinge_loss(out, np.eye(3)),
        nn.mse_loss(out, np.eye(3, dtype=int)),
        nn.binary_cross_entropy_with_logits(out, np.eye(3, dtype=bool)),
        nn.elastic_net_penalty(model, 0.1),
    ]
    sum(losses).backward()
    arrays = [out, *losses, *model.state_dict().values(), *(p.grad for p in model.parameters())]
    assert {array.dtype for array in arrays} == {np.dtype(dtype)}
    np.testing.assert_array_equal(model.eval()(x).data, model(X).data)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.pop("gain"), "'gain' is missing"),
        (lambda state: state.update(extra=1.0), "no 'extra'"),
        (lambda state: state.update(offset=[1.0, 2.0]), r"shape \(2,\), not \(1,\)"),
        (lambda state: state.update({"again.bias": [5.0, 5.0]}), "shared"),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(change, message):
    model, state = Nested(), Nested().state_dict()
    before = model.state_dict()
    change(state)
    with pytest.raises(ValueError, match=message):
        model.load_state_dict(state)
    np.testing.assert_equal(model.state_dict(), before)


def test_a_state_is_a_copy_both_ways():
    model = nn.Linear(1, 1, init="zeros")
    state = model.state_dict()
    state["bias"][0] = 1
    assert model.bias.data == 0
    model.load_state_dict(state)
    state["bias"][0] = 2
    assert model.bias.data == 1


@pytest.mark.parametrize("activation", [*nn.layers.activations.BY_NAME, np.sin])
def test_the_scalar_network_equals_its_vectorized_form(activation):
    mlp = nn.MLP(2, [3, 1, 2], activation=activation, output_activation="sigmoid")
    fast = mlp.vectorized()
    expected = fast(X)
    expected.sum().backward()
    for rows in (X, X.tolist(), X.astype(int).tolist(), Tensor(X), None):
        mlp.zero_grad()
        out = mlp(X) if rows is None else autograd.stack([mlp(row) for row in rows])
        out.sum().backward()
        np.testing.assert_allclose(out.data, expected.data, atol=1e-14)
        grads = [[w.grad for w in neuron.w] for neuron in mlp.layers[0].neurons]
        np.testing.assert_allclose(grads, fast[0].weight.grad, atol=1e-14)


def test_a_layer_records_what_its_neurons_would():
    layer, row = nn.Layer(2, 2, activation="tanh"), [Value(1.0), 2.0]
    for out, neuron in zip(layer(row), layer.neurons, strict=True):
        ours, alone = out.inputs[0], neuron(row).inputs[0]
        assert (ours.sources, ours.values, ours.out) == (alone.sources, alone.values, alone.out)
        assert [call.owner for call in calls_of(out)] == [layer, neuron]
    assert not layer.freeze()([1.0, 2.0])[0].requires_grad


def test_a_script_in_the_style_of_micrograd_learns():
    x, labels = nn.datasets.moons(30, noise=0.05, seed=0)
    model = nn.MLP(2, [8, 1])
    for _ in range(60):
        scores = [model(list(map(Value, row))) for row in x]
        loss = sum((1 + -y * s).relu() for y, s in zip(2 * labels - 1, scores, strict=True))
        model.zero_grad()
        (loss * (1.0 / len(x))).backward()
        for p in model.parameters():
            p.data -= 0.5 * p.grad
    assert np.mean([(s.data > 0) == y for s, y in zip(scores, labels, strict=True)]) > 0.85


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.Linear(0, 1), "in_features"),
        (lambda: nn.Linear(2, 1.5), "out_features"),
        (lambda: nn.Linear(2, 1, init="he"), "he_normal"),
        (lambda: nn.Linear(2, 1, init=nn.init.constant), "needs its number"),
        (lambda: nn.Linear(3, 1)(X), r"3 features.*\(3, 2\)"),
        (lambda: nn.Linear(1, 1)([1, 2, 3]), "reshape"),
        (lambda: nn.Neuron(3)([1.0, 2.0]), "3 features"),
        (lambda: nn.MLP(3, [2, 1])([1.0, 2.0]), "3 features"),
        (lambda: nn.MLP(3, 4), "nouts"),
        (lambda: nn.MLP(3, [4], activation="swish"), "tanh"),
        (lambda: nn.MLP(3, [4]).astype("float32"), "vectorized"),
        (lambda: nn.Linear(1, 1).astype(int), "float32"),
        (lambda: nn.Sequential(nn.Tanh), r"Tanh\(\)"),
        (lambda: nn.Sequential(np.tanh), "Lambda"),
        (lambda: nn.Residual(nn.Linear(2, 1))(X), "keep the shape"),
        (lambda: nn.Dropout(1.5), "from 0 to 1"),
        (lambda: nn.Dropout(float("nan")), "from 0 to 1"),
        (lambda: nn.BatchNorm1d(2, eps=0), "eps"),
        (lambda: nn.BatchNorm1d(1)(X), "1 features"),
        (lambda: nn.LayerNorm(1)(X), "1 features"),
        (lambda: nn.l1_penalty(nn.Linear(1, 1), -1), "strength"),
        (lambda: nn.l2_penalty(nn.Tanh()), "no weights"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_batch_norm_refuses_to_train_on_one_row():
    norm = nn.BatchNorm1d(2)
    before = norm.state_dict()
    with pytest.raises(ValueError, match="at least 2 rows"):
        norm(X[:1])
    np.testing.assert_equal(norm.state_dict(), before)
    assert norm.eval()(X[:1]).shape == (1, 2)


@pytest.mark.parametrize("wrap", [lambda f: f, autograd.jit], ids=["eager", "compiled"])
def test_dropping_everything_gives_zeros(wrap):
    dropout = nn.Dropout(1)
    f = wrap(autograd.value_and_grad(lambda x: autograd.sum(dropout(x))))
    np.testing.assert_equal(f(np.array([1.0, np.inf])), (0, [0, 0]))
    assert f(3.0) == (0, 0)


def test_compiled_dropout_draws_anew_and_follows_the_mode():
    dropout, x = nn.Dropout(0.5), np.ones(100)
    fast = autograd.jit(lambda x: dropout(x))
    assert len({fast(x).tobytes() for _ in range(5)}) == 5
    dropout.eval()
    np.testing.assert_array_equal(fast(x), x)
    assert fast.eager_reason is None
