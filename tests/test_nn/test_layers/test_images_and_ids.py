"""Convolution, pooling, embedding and the loss classes, against PyTorch's."""

import re
import tracemalloc

import numpy as np
import pytest

import autograd
import nn
import optim
from autograd import Tensor
from autograd.per_sample import parameter_jacobian


def agree(torch, make, x, compiled=False):
    """Outputs and all gradients, for the module that `make` builds from either library."""
    ours, theirs = make(nn), make(torch.nn).double()
    theirs.load_state_dict({k: torch.tensor(v) for k, v in ours.state_dict().items()})
    is_float = x.dtype.kind == "f"
    a, b = Tensor(x) if is_float else x, torch.tensor(x, requires_grad=is_float)
    expected = theirs(b)
    seed = np.random.default_rng(0).normal(size=expected.shape)
    expected.backward(torch.tensor(seed))

    def run(a, seed):
        out = ours(a)
        (out * seed).sum().backward()
        return out.detach()

    out = (autograd.jit(run) if compiled else run)(a, seed)
    np.testing.assert_allclose(out.data, expected.detach(), atol=1e-12, strict=True)
    leaves = zip(ours.parameters(), theirs.parameters(), strict=True)
    for mine, other in [*leaves, *[(a, b)] * is_float]:
        np.testing.assert_allclose(mine.grad, other.grad, atol=1e-12)


def pair(random, low, high):
    return tuple(random.integers(low, high, 2).tolist())


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("case", range(24))
def test_convolutions(torch, case):
    random = np.random.default_rng(case)
    groups, size, same = 1 + case % 3, pair(random, 1, 4), case % 5 == 4
    settings = {
        "stride": 1 if same else pair(random, 1, 4),
        "padding": "same" if same else pair(random, 0, 3),
        "dilation": pair(random, 1, 3),
        "groups": groups,
        "bias": case % 4 > 0,
        "padding_mode": ["zeros", "reflect", "zeros", "replicate", "circular", "zeros"][case // 4],
    }
    x = random.normal(size=(2, 2 * groups, 7, 6)[case % 7 == 0 :])
    agree(torch, lambda lib: lib.Conv2d(2 * groups, 6, size, **settings), x, case % 11 == 1)


@pytest.mark.parametrize("kind", ["MaxPool2d", "AvgPool2d"])
def test_pooling_with_ties(torch, kind):
    random = np.random.default_rng(0)
    for case in range(120):
        size = pair(random, 1, 5)
        settings = {
            "stride": None if case % 4 == 0 else pair(random, 1, 4),
            "padding": tuple(int(random.integers(k // 2 + 1)) for k in size),
            "ceil_mode": case % 2 == 1,
        }
        if kind == "MaxPool2d":
            settings["dilation"] = pair(random, 1, 3)
        else:
            settings |= {"count_include_pad": case % 3 > 0, "divisor_override": [3, None][case > 9]}
        x = random.integers(-2, 1, (2, 2, *pair(random, 7, 10))[case % 7 == 0 :]).astype(float)
        agree(torch, lambda lib: getattr(lib, kind)(size, **settings), x, case in (1, 11))  # noqa: B023


def test_a_nan_survives_max_pooling():
    for at in range(4):
        assert np.isnan(nn.MaxPool2d(2)(np.where(np.arange(4) == at, np.nan, 1).reshape(1, 2, 2)))


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("padding_idx", [None, -2])
def test_embedding(torch, padding_idx, compiled):
    ids = np.array([[0, 3, 3], [4, 3, 0]])
    agree(torch, lambda lib: lib.Embedding(5, 2, padding_idx), ids, compiled)
    layer = nn.Embedding(5, 2, padding_idx)
    look_up = autograd.jit(layer) if compiled else layer
    for form in (ids.astype(np.uint8), ids * 1.0, ids.tolist(), 4):
        np.testing.assert_equal(look_up(form).data, layer.weight.data[np.int64(form)])
    for bad in (ids - 1, ids + 1, ids / 2):
        with pytest.raises(IndexError, match="from 0 to 4"):
            look_up(bad)


def test_starting_weights_are_spread_as_pytorchs(torch):
    for make in (lambda lib: lib.Conv2d(6, 3000, 3, groups=2), lambda lib: lib.Embedding(99, 99)):
        for ours, theirs in zip(make(nn).parameters(), make(torch.nn).parameters(), strict=True):
            quantiles = (np.quantile(abs(w), [0.5, 0.9]) for w in (ours.data, theirs.data.numpy()))
            np.testing.assert_allclose(*quantiles, rtol=0.15)


def convnet(lib=nn):
    return lib.Sequential(
        lib.Conv2d(1, 2, 3, padding=1),
        lib.MaxPool2d(2),
        lib.Tanh(),
        lib.Conv2d(2, 3, (2, 1)),
        lib.AvgPool2d(2),
        lib.Flatten(),
        lib.Linear(3, 2),
    )


def language_model(lib=nn):
    return lib.Sequential(lib.Embedding(4, 2, padding_idx=0), lib.Flatten(), lib.Linear(6, 2))


RANDOM = np.random.default_rng(0)
MODELS = [(convnet, RANDOM.normal(size=(5, 1, 6, 4))), (language_model, RANDOM.choice(4, (5, 3)))]


@pytest.mark.parametrize(("make", "x"), MODELS)
def test_files_rebuild_the_layers_and_suit_pytorch(torch, make, x, tmp_path):
    from safetensors.torch import load_file

    model, twin = make().astype("float32"), make(torch.nn)
    nn.save(model, tmp_path / "m")
    loaded = nn.load(tmp_path / "m")
    assert repr(loaded) == repr(nn.load(tmp_path / "m", into=make()))
    twin.load_state_dict(load_file(tmp_path / "m"))
    expected = twin(torch.tensor(x if x.dtype.kind == "i" else x.astype("float32"))).detach()
    np.testing.assert_allclose(nn.predict(loaded, x), expected, atol=1e-6, strict=True)


@pytest.mark.parametrize(("make", "x"), MODELS)
def test_second_order_methods_and_per_sample_jacobians(make, x):
    model, y = make(), np.random.default_rng(1).normal(size=(5, 2)) / 4
    rows = []
    for i, j in np.ndindex(5, 2):
        model.zero_grad()
        model(x)[i, j].backward()
        rows.append(np.concatenate([p.grad for p in model.parameters()], axis=None))
    np.testing.assert_allclose(parameter_jacobian(model(x), model.parameters()), rows, atol=1e-12)
    history = nn.fit(
        model, x, y, optim.LevenbergMarquardt(model.parameters()), nn.MSELoss(), 8, progress=False
    )
    assert history.loss[-1] < history.loss[0] / 3


def test_vmap_gives_each_samples_gradient(torch):
    def loss(F):
        def one(w, table, ids, label):
            image = table[ids][None]
            out = F.avg_pool2d(F.max_pool2d(F.conv2d(image, w, padding=1), 2), 2)
            return F.cross_entropy(out.reshape(-1), label)

        return one

    random = np.random.default_rng(0)
    args = random.normal(size=(3, 1, 3, 3)), random.normal(size=(6, 4))
    args += random.choice(6, (5, 4)), random.choice(3, 5)
    axes = (None, None, 0, 0)
    theirs = torch.vmap(torch.func.grad(loss(torch.nn.functional), (0, 1)), axes)
    ours = autograd.vmap(autograd.grad(loss(nn.functional), (0, 1)), axes)
    for run in (ours, autograd.jit(ours)):
        for found, expected in zip(run(*args), theirs(*map(torch.tensor, args)), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-12)
    layer = nn.Embedding(6, 2)
    np.testing.assert_equal(autograd.vmap(layer)(args[2]).data, layer(args[2]).data)
    with pytest.raises(ValueError, match="from 0 to 2"):
        ours(*args[:3], args[3] + 2)


def test_pictures_show_one_box_for_each_layer_and_for_the_loss():
    loss = nn.cross_entropy(convnet()(MODELS[0][1]), [0, 1, 1, 0, 1])
    steps = "\n".join(map(str, autograd.Stepper(loss)))
    assert re.search(r"\(softmax\(\w+, axis=1\) − \w+\) / 5", steps)
    assert "conv_transpose2d(" in steps and "scatter" not in steps
    boxes = re.findall(r"= (\w+)\(", re.sub("<.*?>", "", autograd.draw(loss).svg()))
    assert [boxes.count(op) for op in ("conv2d", "max_pool2d", "cross_entropy")] == [2, 1, 1]


def test_augmentation_moves_an_images_channels_together():
    images = np.random.default_rng(0).normal(size=(3, 1, 5, 5)).repeat(2, 1)
    with autograd.random.rewound():
        grey = nn.augment.rotate(30)(images[:, 0])
    np.testing.assert_equal(nn.augment.rotate(30)(images), np.stack([grey, grey], 1))


def test_large_data_is_checked_and_predicted_in_pieces():
    model = nn.Sequential(nn.Conv2d(1, 8, 3), nn.MaxPool2d(26), nn.Flatten())
    images, ids = np.zeros((3000, 1, 28, 28)), np.zeros((5000, 2), int)
    tracemalloc.start()
    try:
        nn.predict(model, images)
        assert tracemalloc.get_traced_memory()[1] < 3000 * 8 * 26 * 26 * 8  # one hidden layer
    finally:
        tracemalloc.stop()
    with pytest.raises(ValueError, match=r"from row 4194: .* got 500 in row 805"):
        labels = np.where(np.arange(5000)[:, None] == 4999, 500, ids)
        nn.fit(nn.Embedding(1, 500), ids, labels, loss=nn.cross_entropy)


def test_second_derivatives():
    def f(x, w):
        out = nn.functional.conv2d(x, w, stride=(1, 2), padding=1).tanh()
        pooled = nn.AvgPool2d((2, 1))(nn.MaxPool2d(2, 1)(out))
        return nn.cross_entropy(nn.Flatten()(pooled), [1], label_smoothing=0.1)

    random = np.random.default_rng(0)
    autograd.gradcheck(
        f, random.normal(size=(1, 2, 3, 3)), random.normal(size=(2, 2, 2, 2)), order=2
    )


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("shape", [(6, 4), (2, 4, 5), (2, 4, 3, 2)])
@pytest.mark.parametrize("kind", ["NLLLoss", "CrossEntropyLoss", "smooth", "probabilities"])
def test_class_losses(torch, kind, shape, reduction):
    random = np.random.default_rng(0)
    z, weight = random.normal(size=shape), random.uniform(size=4)
    target, settings = random.choice(4, (shape[0], *shape[2:])), {"ignore_index": 2}
    if kind == "probabilities":
        target, settings = autograd.softmax(random.normal(size=shape), 1), {}
    if not kind.endswith("Loss"):
        kind, settings["label_smoothing"] = "CrossEntropyLoss", 0.2
    oracle = getattr(torch.nn, kind)(torch.tensor(weight), reduction=reduction, **settings)
    theirs = torch.tensor(z, requires_grad=True)
    (expected := oracle(theirs, torch.tensor(target))).sum().backward()
    for axis in (1, -1)[: 1 + (target.shape != shape)]:
        ours = Tensor(np.moveaxis(z, 1, axis))
        (
            loss := getattr(nn, kind)(weight, reduction=reduction, **settings)(ours, target)
        ).sum().backward()
        np.testing.assert_allclose(loss.data, expected.detach(), atol=1e-12)
        np.testing.assert_allclose(np.moveaxis(ours.grad, axis, 1), theirs.grad, atol=1e-12)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("MSELoss", {"reduction": "sum"}),
        ("L1Loss", {}),
        ("HuberLoss", {"delta": 0.2}),
        ("BCELoss", {"weight": np.array([1.0, 3.0])}),
        ("BCEWithLogitsLoss", {"pos_weight": np.array([2.0, 5.0])}),
    ],
)
def test_entrywise_loss_classes(torch, kind, settings):
    p, t = np.random.default_rng(0).uniform(size=(2, 5, 2))
    tensors = {k: torch.tensor(v) if k.endswith("weight") else v for k, v in settings.items()}
    ours, theirs = getattr(nn, kind)(**settings), getattr(torch.nn, kind)(**tensors)
    np.testing.assert_allclose(
        autograd.grad(ours)(p, t), torch.func.grad(theirs)(torch.tensor(p), torch.tensor(t))
    )
    p[0] = 0, 1
    assert ours(p, t) == pytest.approx(theirs(torch.tensor(p), torch.tensor(t)).item())


def test_padding_counts_for_nothing_in_sequences():
    z, labels = (
        np.random.default_rng(0).normal(size=(2, 3, 3)),
        np.array([[0, 1, -100], [2, -100, -100]]),
    )
    kept = labels >= 0
    with pytest.raises(ValueError, match="axis=-1 or axis=1"):
        nn.cross_entropy(z, labels)
    assert nn.cross_entropy(z, labels, axis=-1, sample_weight=[1, 2]) == pytest.approx(
        nn.cross_entropy(z[kept], labels[kept], sample_weight=[1, 1, 2])
    )
    assert nn.accuracy(z, labels, axis=-1) == nn.accuracy(z[kept], labels[kept])
    loss, slope = autograd.value_and_grad(nn.cross_entropy)(z[0], [-100] * 3)
    assert loss == 0 and not slope.any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.Conv2d(1, 2, 3)(np.ones((5, 64))), r"reshape\(-1, 1"),
        (lambda: nn.Conv2d(1, 2, 3)(np.ones((5, 8, 8))), r"x\[:, None\]"),
        (lambda: nn.Conv2d(3, 2, 3)(np.ones((5, 8, 8, 3))), "before height and width"),
        (lambda: nn.Conv2d(1, 2, 5)(np.ones((1, 4, 9))), "5 × 5 does not fit"),
        (lambda: nn.Conv2d(1, 2, 3, 2, "same"), "stride of 1"),
        (lambda: nn.Conv2d(3, 2, 3, groups=2), "must divide"),
        (lambda: nn.MaxPool2d(2)(np.ones((1, 1, 4))), "does not fit"),
        (lambda: nn.MaxPool2d(2, padding=2), "at most half"),
        (lambda: nn.Flatten()([1.0]), "no axes"),
        (lambda: nn.BCELoss()([2.0], [1]), "not logits"),
        (lambda: nn.ModuleList([nn.Tanh()])(1.0), "forward"),
        (lambda: nn.LSTM, "loop over nn.Linear"),
        (lambda: nn.Tanh().to("cpu"), "no GPU"),
        (lambda: nn.init.kaiming_normal_, "he_normal"),
        (lambda: optim.lr_scheduler.LambdaLR, "next_lr"),
    ],
)
def test_mistakes_and_missing_names_get_a_remedy(call, message):
    with pytest.raises((ValueError, AttributeError, NotImplementedError), match=message):
        call()
