import json
import os
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import autograd
import nn
import optim

X = np.random.default_rng(0).normal(size=(8, 2))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def network(lib=nn):
    return lib.Sequential(
        lib.Linear(2, 4, bias=False),
        lib.BatchNorm1d(4),
        lib.LeakyReLU(0.3),
        lib.Dropout(0.2),
        lib.LayerNorm(4),
        lib.Linear(4, 1),
    )


def with_ties():
    twice, tied = nn.Linear(2, 2), nn.Linear(2, 2)
    tied.weight = twice.weight
    return nn.Sequential(twice, nn.Residual(nn.GELU("tanh"), twice), tied, nn.Softmax())


@pytest.mark.parametrize(
    "make",
    [
        network,
        with_ties,
        lambda: network().astype("float32"),
        lambda: nn.Sequential(nn.MinMaxScaler((-1, 1)).fit(X), nn.Linear(2, 1).freeze()),
        lambda: nn.MLP(2, [3, 1], activation="tanh"),
        lambda: nn.Neuron(2, activation=nn.Threshold(0.5)),
    ],
)
def test_built_in_modules_rebuild_themselves(make, path):
    model = make()
    model(X)
    nn.save(model.eval(), path)
    random_state = autograd.random.generator().bit_generator.state
    loaded = nn.load(path)
    assert autograd.random.generator().bit_generator.state == random_state
    assert repr(loaded) == repr(model)
    assert {node.dtype for node in loaded.buffers()} == {node.dtype for node in model.buffers()}
    np.testing.assert_array_equal(loaded(X).data, model(X).data, strict=True)


def test_a_class_of_your_own_loads_into_a_model(path):
    class Linear(nn.Linear):
        def forward(self, x):
            return -super().forward(x)

    model = nn.Sequential(Linear(2, 1))
    nn.save(model, path)
    with pytest.raises(ValueError, match=r"Linear, which is not built in.*into=model"):
        nn.load(path)
    np.testing.assert_equal(nn.load(path, nn.Sequential(Linear(2, 1)))(X).data, model(X).data)


def test_to_pytorch_and_back(torch, path):
    from safetensors.torch import load_file, save_file

    ours, theirs = network(), network(torch.nn).double()
    ours[0].weight.data = np.asfortranarray(ours[0].weight.data)
    ours(X)
    nn.save(ours, path)
    theirs.load_state_dict(load_file(path))
    expected = theirs.eval()(torch.tensor(X)).detach()
    np.testing.assert_allclose(ours.eval()(X).data, expected, atol=1e-12)

    save_file(theirs.float().state_dict(), path)
    np.testing.assert_allclose(nn.load(path, into=network()).eval()(X).data, expected, atol=1e-5)
    with pytest.raises(ValueError, match="into=model"):
        nn.load(path)
    save_file(theirs.bfloat16().state_dict(), path)
    with pytest.raises(ValueError, match="BF16"):
        nn.load(path, into=ours)
    torch.save(theirs.state_dict(), path)
    with pytest.raises(ValueError, match=r"torch\.save"):
        nn.load(path, into=ours)


def start():
    model = network()
    adam = optim.Adam(model.parameters(), lr=0.05)
    return model, adam, optim.ExponentialLR(adam, 0.9)


def train(model, adam, schedule, epochs):
    for _ in range(epochs):
        for x, y in nn.data.batches(X, X[:, 0], batch_size=4):
            adam.zero_grad()
            nn.mse_loss(model(x), y).backward()
            adam.step()
        schedule.step()


def test_a_resumed_run_equals_an_unbroken_one(path):
    model, adam, schedule = run = start()
    train(*run, 3)
    nn.save(model, path, optimizer=adam, schedule=schedule)
    train(*run, 3)
    resumed, adam, schedule = run = start()
    nn.load(path, into=resumed, optimizer=adam, schedule=schedule)
    train(*run, 3)
    np.testing.assert_equal(resumed.state_dict(), model.state_dict())


def rewrite_header(path, **changes):
    with safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["stepgrad"])
    save_file(load_file(path), path, {"stepgrad": json.dumps(header | changes)})


def save_other(path, index, layer):
    model, adam, schedule = start()
    train(model, adam, schedule, 1)
    model[index] = layer
    nn.save(model, path, optimizer=adam)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "cut short"),
        (lambda path: path.write_bytes(path.read_bytes()[:20]), "cut short"),
        (lambda path: path.write_bytes(b""), "cut short"),
        (lambda path: rewrite_header(path, version=3), "version 3.*upgrade"),
        (lambda path: rewrite_header(path, version="new"), "damaged"),
        (lambda path: rewrite_header(path, optimizer="AdamW"), "AdamW, not Adam"),
        (lambda path: save_other(path, 5, nn.Linear(4, 2)), r"'5.weight' has shape \(2, 4\)"),
        (lambda path: save_other(path, 2, nn.Tanh()), "layer '2' is a Tanh"),
    ],
)
def test_a_bad_file_changes_nothing(spoil, message, path):
    saved, adam, _ = start()
    nn.save(saved, path, optimizer=adam)
    spoil(path)
    model, adam, _ = start()

    def everything():
        return (
            model.state_dict(),
            adam.state_dict(),
            autograd.random.generator().bit_generator.state,
        )

    before = everything()
    with pytest.raises(ValueError, match=message):
        nn.load(path, into=model, optimizer=adam)
    np.testing.assert_equal(everything(), before)


def test_a_file_can_name_only_built_in_modules(path):
    nn.save(nn.Tanh(), path)
    rewrite_header(path, model={"module": "builtins.dict", "config": {}})
    with pytest.raises(ValueError, match="not built in"):
        nn.load(path)


def test_a_failed_write_keeps_the_old_file(path, monkeypatch):
    nn.save(network(), path)
    before = path.read_bytes()

    def disk_full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        nn.save(network(), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_file_of_version_1_still_loads():
    """The file holds y = 2 · relu(batch_norm(x₁ − x₂)) + 0.5, with mean 1 and variance 4."""
    model = nn.load(Path(__file__).parent / "fixtures" / "version_1.safetensors")
    np.testing.assert_allclose(model([[7, 2], [0, 0]]).data, [[4.5], [0.5]], rtol=1e-5)
