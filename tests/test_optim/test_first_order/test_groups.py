"""Parameter groups, against PyTorch's."""

import copy
import pickle

import numpy as np
import pytest

import autograd
import nn
import optim

X = np.random.default_rng(0).normal(size=(12, 2))
Y = X[:, :1] * X[:, 1:]


def network(lib=nn):
    return lib.Sequential(lib.Linear(2, 3), lib.Tanh(), lib.Linear(3, 1))


def groups(model, **second):
    return [
        {"params": model[0].parameters(), "name": "base"},
        {"params": [], "lr": 0.5},
        {"params": model[2].parameters(), "lr": 0.1, **second},
    ]


@pytest.mark.parametrize(
    ("name", "second", "compiled"),
    [
        ("SGD", {"momentum": 0.9}, False),
        ("Adam", {"amsgrad": True, "betas": (0.5, 0.9)}, False),
        ("AdamW", {"weight_decay": 0.0}, True),
        ("Rprop", {"etas": (0.3, 1.5)}, False),
    ],
)
def test_groups_under_a_schedule_follow_pytorch(torch, name, second, compiled):
    model, twin = network(), network(torch.nn).double()
    twin.load_state_dict({k: torch.tensor(v) for k, v in model.state_dict().items()})
    steps = []
    for lib, net, data in ((optim, model, np.array), (torch.optim, twin, torch.tensor)):
        opt = getattr(lib, name)(groups(net, **second), 0.01)
        schedule = lib.lr_scheduler.CosineAnnealingLR(opt, 5, 0.001)

        def step(x, y, net=net, opt=opt, schedule=schedule):
            opt.zero_grad(set_to_none=True)
            ((net(x) - y) ** 2).mean().backward()
            opt.step()
            schedule.step()

        fast = autograd.jit(step) if compiled and lib is optim else step
        for i in range(8):
            if i == 4:
                opt.param_groups[2]["lr"] *= 0.5
            fast(data(X), data(Y))
        steps.append(schedule.get_last_lr())
        assert opt.param_groups[0]["name"] == "base" and opt.param_groups[1]["params"] == []
    np.testing.assert_allclose(*steps)
    for key, theirs in twin.state_dict().items():
        np.testing.assert_allclose(model.state_dict()[key], theirs, atol=1e-12)


def test_a_run_with_groups_resumes_from_a_file_or_a_copy(tmp_path):
    def start():
        model = network()
        opt = optim.Adam(groups(model, weight_decay=0.1))
        return model, opt, optim.CosineAnnealingLR(opt, 3)

    def train(model, opt, schedule):
        history = nn.fit(model, X, Y, opt, epochs=3, schedule=schedule, progress=False)
        return history["lr_2"], model.state_dict()

    model, opt, schedule = run = start()
    assert train(*run)[0] == pytest.approx([0.1, 0.075, 0.025])
    nn.save(model, tmp_path / "run", optimizer=opt, schedule=schedule)
    copies = [copy.deepcopy(run), pickle.loads(pickle.dumps(run)), start()]
    nn.load(tmp_path / "run", copies[2][0], optimizer=copies[2][1], schedule=copies[2][2])
    expected = train(*run)
    for other in copies:
        np.testing.assert_equal(train(*other), expected)


@pytest.mark.parametrize("kind", [optim.Adam, optim.DeltaBarDelta, optim.QuickProp])
def test_an_added_group_equals_an_optimizer_of_its_own(kind):
    model = network()
    twin, opt = copy.deepcopy(model), kind(model[0].parameters(), 0.02)
    apart = [kind(twin[0].parameters(), 0.02)]
    for i in range(6):
        if i == 3:
            opt.add_param_group({"params": model[2].parameters(), "lr": 0.05})
            apart.append(kind(twin[2].parameters(), 0.05))
        for net, optimizers in ((model, [opt]), (twin, apart)):
            net.zero_grad()
            nn.mse_loss(net(X), Y).backward()
            for each in optimizers:
                each.step()
    np.testing.assert_equal(model.state_dict(), twin.state_dict())


def test_mistakes_in_groups_are_named():
    model = network()
    plain = optim.SGD(model.parameters(), 0.1)
    plain.param_groups[0]["lr"] = 0.2
    assert plain.lr == 0.2
    for make, message in [
        (lambda: optim.SGD(groups(model, learning_rate=1)), "learning_rate"),
        (lambda: optim.SGD(groups(model, momentum=2)), "momentum"),
        (lambda: optim.SGD([{"lr": 0.1}]), "each group must be a dict"),
        (lambda: plain.add_param_group({"params": model[0].weight}), "more than one group"),
        (lambda: plain.param_groups[0].update(rate=1), "can be set"),
        (lambda: optim.LBFGS(groups(model)), "groups"),
    ]:
        with pytest.raises((TypeError, ValueError, KeyError), match=message):
            make()
    assert len(plain.param_groups) == 1


def test_a_setting_of_the_optimizer_reaches_every_group():
    groups = [
        {"params": [autograd.Tensor([1.0])], "momentum": 0.5},
        {"params": [autograd.Tensor([2.0])]},
    ]
    opt = optim.SGD(groups, lr=0.1, momentum=0.9)
    assert [group["momentum"] for group in opt.param_groups] == [0.5, 0.9]
    opt.momentum = 0.1
    assert [group["momentum"] for group in opt.param_groups] == [0.1, 0.1]
