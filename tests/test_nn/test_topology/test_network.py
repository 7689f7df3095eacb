import copy
import math
import pickle
import random

import numpy as np
import pandas as pd
import pytest

import autograd
import nn
import optim
from autograd import Value

FORMULAS = {
    "tanh": math.tanh,
    "sigmoid": lambda x: 1 / (1 + math.exp(-x)),
    "linear": lambda x: x,
    "sin": math.sin,
    "gaussian": lambda x: math.exp(-x * x),
    "softplus": lambda x: math.log(1 + math.exp(x)),
}


def random_network(seed, recurrent=False, size=9, share=0.4, kinds=tuple(FORMULAS)):
    """Listed in no helpful order, with dead ends, and outputs that feed other neurons."""
    rng = random.Random(seed)
    inputs, rest = ["a", "b", "c"], [f"n{i}" for i in range(size)]
    synapses = [
        (source, target, rng.uniform(-1, 1))
        for i, target in enumerate(rest)
        for source in inputs + (rest if recurrent else rest[:i])
        if rng.random() < share
    ]
    rng.shuffle(synapses)
    rng.shuffle(rest)
    neurons = {name: rng.choice(kinds) for name in rest}
    biases = {name: rng.uniform(-1, 1) for name in rest}
    return nn.Network(neurons, inputs, rng.sample(rest, 3), synapses, biases, recurrent=recurrent)


def by_definition(net, rows):
    """The class's docstring, word for word."""
    neurons, biases, synapses, outputs = net.neurons, net.biases, net.synapses, net.outputs
    before, results = dict.fromkeys(neurons, 0.0), []

    def late(source, target):
        same_step = source in net.inputs or (source not in outputs and target in outputs)
        return net.recurrent and not same_step

    def value(name):
        if name not in now:
            terms = [
                w * (before[a] if late(a, b) else value(a)) for a, b, w in synapses if b == name
            ]
            now[name] = FORMULAS[neurons[name]](biases[name] + sum(terms))
        return now[name]

    for row in rows:
        now = dict(zip(net.inputs, row, strict=True))
        before = {name: value(name) for name in neurons}
        results.append([now[name] for name in outputs])
    return np.array(results)


def rows(count, seed=0):
    return np.random.default_rng(seed).normal(size=(count, 3))


def sparse_network(recurrent):
    return random_network(1, recurrent, size=60, share=0.03, kinds=["tanh"])


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("seed", [*range(8), "sparse"])
def test_every_way_to_run_follows_the_definition(seed, recurrent):
    net = sparse_network(recurrent) if seed == "sparse" else random_network(seed, recurrent)
    x = rows(5)
    expected = by_definition(net, x)
    state, stepped = None, []
    for row in x:
        outputs, state = net.step(row, state)
        stepped.append(outputs)
    many = np.broadcast_to(x, (50, 5, 3))  # enough for arrays to take over from floats
    for found in (net.predict(x), net(x).data, stepped, net.predict(many)[7], net(many).data[7]):
        np.testing.assert_allclose(found, expected, atol=1e-12)
    np.testing.assert_allclose(net.predict([x, x])[1], expected, atol=1e-12)
    if not recurrent:
        np.testing.assert_allclose(net.predict(x[0].tolist()), expected[0], atol=1e-12)
        np.testing.assert_allclose(net(x[0]).data, expected[0], atol=1e-12)


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("sparse", [False, True])
def test_gradients_match_finite_differences(sparse, recurrent):
    net = sparse_network(recurrent) if sparse else random_network(2, recurrent)
    x = autograd.Tensor(rows(4))
    (net(x) ** 2).sum().backward()
    for node in (net.weight, net.bias, x):
        direction = np.random.default_rng(1).normal(size=node.shape)
        start, ends = node.data.copy(), []
        for step in (1e-6, -1e-6):
            node.data = start + step * direction
            ends.append((by_definition(net, x.data) ** 2).sum())
        node.data = start
        assert (node.grad * direction).sum() == pytest.approx((ends[0] - ends[1]) / 2e-6, abs=1e-6)


def test_an_elman_network_equals_pytorch_through_time(torch):
    torch.manual_seed(0)
    rnn, hidden = torch.nn.RNN(3, 4, bias=False, batch_first=True).double(), range(3, 7)
    matrix = torch.cat([rnn.weight_ih_l0, rnn.weight_hh_l0], dim=1)
    synapses = [(a, b, matrix[b - 3, a].item()) for b in hidden for a in range(7)]
    net = nn.Network(dict.fromkeys(hidden, "tanh"), range(3), hidden, synapses, recurrent=True)
    x = rows(12).reshape(2, 6, 3)
    rnn(torch.tensor(x))[0][:, -1].sum().backward()
    net(x)[:, -1].sum().backward()
    expected = torch.cat([rnn.weight_ih_l0.grad, rnn.weight_hh_l0.grad], dim=1)
    np.testing.assert_allclose(net.weight.grad, expected.ravel(), atol=1e-12)


def test_predict_sees_weights_changed_in_place():
    net = nn.Network({"y": "linear"}, ["x"], ["y"], [("x", "y", 2)])
    weights = net.weight.data
    assert net.predict([3.0]) == 6
    weights[0] = 5
    assert net.predict([3.0]) == 15
    assert net.synapses == [("x", "y", 5)]


def test_data_as_users_have_it():
    net, x = random_network(0), np.array([[1, 0, 2], [0, 1, 1]])
    expected = by_definition(net, x)
    for form in (x, x.tolist(), pd.DataFrame(x), autograd.Tensor(x)):
        assert type(net.predict(form)) is np.ndarray
        np.testing.assert_allclose(net.predict(form), expected)
    values = [Value(1.0), Value(0.0), Value(2.0)]
    np.testing.assert_allclose(net.predict(values), expected[0])
    np.testing.assert_allclose(net(values).data, expected[0])
    assert net.predict(np.empty((0, 3))).shape == (0, 3)
    assert random_network(0, recurrent=True).predict(np.empty((0, 3))).shape == (0, 3)
    double = nn.Network({"y": "linear"}, ["x"], ["y"], [("x", "y", 2)])
    assert double.predict([1, 2]).tolist() == double.predict([[1], [2]]).tolist() == [[2], [4]]
    net.astype("float32")
    assert {net.predict(part).dtype for part in (x, rows(99), [0.0] * 3)} == {np.dtype("float32")}


def test_overflow_gives_infinity_and_no_warning():
    net = nn.Network(
        {"h": "linear", "y": "sin"}, ["x"], ["h", "y"], [("x", "h", 1e200), ("h", "y")]
    )
    for found in (net.predict([1e200]), net.predict(np.full(999, 1e200))[0]):
        np.testing.assert_equal(found, [np.inf, np.nan])


def test_a_network_without_synapses_gives_its_biases():
    net = nn.Network({"y": "linear"}, ["a", "b", "c"], ["y"], [], {"y": 2})
    assert net(rows(2)).data.tolist() == net.predict(rows(2)).tolist() == [[2], [2]]


def test_a_long_chain_needs_no_recursion():
    names = range(1, 3001)
    net = nn.Network(dict.fromkeys(names, "linear"), [0], [3000], [(i - 1, i, 1) for i in names])
    assert net.predict([2.0]) == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"synapses": [("x", "ghost")]}, "'x' -> 'ghost' dangles"),
        ({"synapses": [("x", "h", 1), ("x", "h", 2)]}, "'x' -> 'h' is a duplicate"),
        ({"synapses": [("h", "y"), ("h", "g"), ("g", "h")]}, "'h' -> 'g' -> 'h' form a cycle"),
        ({"synapses": [("y", "y")]}, "'y' -> 'y' form a cycle"),
        ({"synapses": [("h", "x")]}, "'h' -> 'x' ends at an input"),
        ({"synapses": [("x", "h", math.nan)]}, "weight of 'x' -> 'h'"),
        ({"synapses": ["xh"]}, r"a synapse is \(source, target\)"),
        ({"inputs": ["x", "x"]}, "'x' is a duplicate"),
        ({"inputs": "xz"}, "inputs must be a list"),
        ({"outputs": ["z"]}, "output 'z' has no activation"),
        ({"outputs": []}, "at least one"),
        ({"biases": {"x": 1}}, "'x' has a bias"),
        ({"neurons": {"y": "tahn"}}, "no activation 'tahn'"),
        ({"neurons": ["y"]}, "must map names to activations"),
    ],
)
def test_bad_wiring_is_named(changes, message):
    good = {"neurons": dict.fromkeys("yhg", "tanh"), "inputs": ["x"], "outputs": ["y"]}
    with pytest.raises((ValueError, TypeError), match=message):
        nn.Network(**good | {"synapses": []} | changes)


def test_bad_input_is_named():
    net, recurrent = random_network(0), random_network(0, recurrent=True)
    for run in (net, net.predict, net.step):
        with pytest.raises(ValueError, match="rows of 3 features"):
            run([1.0, 2.0])
    with pytest.raises(ValueError, match="step by step"):
        recurrent.predict([1.0, 2.0, 3.0])
    with pytest.raises(ValueError, match="state must be"):
        recurrent.step([1.0, 2.0, 3.0], [0.0])


@pytest.mark.parametrize("recurrent", [False, True])
def test_it_is_saved_copied_and_pickled_with_its_topology(tmp_path, recurrent):
    net = random_network(3, recurrent)
    expected = net.predict(rows(4))
    nn.save(net, tmp_path / "net")
    for twin in (nn.load(tmp_path / "net"), copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        assert (twin.synapses, twin.neurons) == (net.synapses, net.neurons)
        np.testing.assert_array_equal(twin.predict(rows(4)), expected)


def test_saving_keeps_an_activations_settings(tmp_path):
    neurons = {"module": nn.LeakyReLU(0.5)}
    nn.save(nn.Network(neurons, np.arange(1), ["module"], [(0, "module", 1)]), tmp_path / "net")
    assert nn.load(tmp_path / "net").predict([-4.0]) == -2


def test_weights_do_not_load_into_other_wiring(tmp_path):
    def wired(*synapses):
        return nn.Network({"y": "tanh"}, ["a", "b"], ["y"], synapses)

    saved = wired(("a", "y"), ("b", "y"))
    nn.save(saved, tmp_path / "net")
    assert nn.load(tmp_path / "net", wired(("a", "y"), ("b", "y"))).synapses == saved.synapses
    with pytest.raises(ValueError, match="wiring"):
        nn.load(tmp_path / "net", into=wired(("b", "y"), ("a", "y")))


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("sparse", [False, True])
def test_it_compiles_and_follows_its_weights(sparse, recurrent):
    net = sparse_network(recurrent) if sparse else random_network(4, recurrent, size=4)

    def loss_and_gradient(x):
        net.zero_grad()
        loss = (net(x) ** 2).sum()
        loss.backward()
        return loss.data, net.weight.grad, net.predict(x)

    fast = autograd.jit(loss_and_gradient)
    for seed in range(3):
        for found, expected in zip(
            fast(rows(3, seed)), loss_and_gradient(rows(3, seed)), strict=True
        ):
            np.testing.assert_allclose(found, expected, atol=1e-12)
        net.weight.data *= 0.9
    assert fast.eager_reason is None


OPTIMIZERS = "SGD Adagrad RMSprop Adam AdamW QuickProp DeltaBarDelta Rprop Newton DFP BFGS LBFGS"


@pytest.mark.parametrize("name", [*OPTIMIZERS.split(), "LevenbergMarquardt"])
def test_every_optimizer_trains_it(name):
    net, x = random_network(5, size=4), rows(10)
    y = net.predict(x)
    net.weight.data += 0.3
    before = nn.mse_loss(net.predict(x), y)
    nn.fit(net, x, y, optimizer=getattr(optim, name)(net.parameters()), epochs=8, progress=False)
    assert nn.mse_loss(net.predict(x), y) < before


def test_levenberg_marquardt_finds_a_decay_rate_through_time():
    net = nn.Network({"y": "linear"}, ["x"], ["y"], [("x", "y"), ("y", "y", 0)], recurrent=True)
    x = rows(8).reshape(4, 6, 1)
    y = np.array([np.convolve(part[:, 0], 2 * 0.7 ** np.arange(6))[:6, None] for part in x])
    optimizer = optim.LevenbergMarquardt(net.parameters())
    nn.fit(net, x, y, optimizer=optimizer, epochs=30, progress=False)
    np.testing.assert_allclose(net.weight.data, [2, 0.7], atol=1e-6)


def test_fit_does_not_take_the_steps_of_a_sequence_for_rows():
    with pytest.raises(ValueError, match="sequences, steps"):
        nn.fit(random_network(0, recurrent=True), rows(50), rows(50), progress=False)


def test_the_diagram_shows_names_as_text_and_late_synapses_dashed():
    name = '<b>&"\\N'
    synapses = [("x", name, 1.5), (name, name, -0.25)]
    svg = nn.Network({name: "tanh"}, ["x"], [name], synapses, recurrent=True).diagram().svg()
    assert "&lt;b&gt;&amp;&quot;\\N" in svg
    assert svg.count('class="edge"') == 2 and svg.count("stroke-dasharray") == 1
    assert "1.5" in svg and "−0.25" in svg
    with pytest.raises(ValueError, match="at most 150 neurons"):
        random_network(0, size=200, share=0.01).diagram()


def test_its_operations_draw_and_step():
    net = random_network(0, size=4)
    loss = net(rows(2)).sum()
    assert "weight" in autograd.draw(loss).svg()
    assert len(list(autograd.Stepper(loss))) > 4
