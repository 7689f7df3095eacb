"""The first weeks of a PyTorch course, with little changed but the imports."""

import numpy as np
import pytest

import autograd
import nn
import nn.functional as F
import optim
from autograd import Tensor, no_grad

pytestmark = pytest.mark.filterwarnings("error::nn.TrainingWarning")


def test_week_1_a_line_with_updates_by_hand():
    class Line(nn.Module):
        def __init__(self):
            super().__init__()
            self.weights = nn.Parameter(autograd.random.normal(1), requires_grad=True)
            self.bias = nn.Parameter(np.zeros(1))

        def forward(self, x):
            return self.weights * x + self.bias

    x = np.linspace(-1, 1, 20)[:, None]
    model, criterion = Line(), nn.MSELoss()
    for _ in range(100):
        loss = criterion(model(x), 0.7 * x + 0.3)
        model.zero_grad()
        loss.backward()
        with no_grad():
            for p in model.parameters():
                p -= 0.3 * p.grad
    assert (model.weights.item(), model.bias.item()) == pytest.approx((0.7, 0.3))


def test_week_2_two_classes():
    x, y = nn.datasets.moons(100, seed=0)
    model = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 1), nn.Sigmoid())
    loss_fn, optimizer = nn.BCELoss(), optim.Adam(params=model.parameters(), lr=0.05)
    for _ in range(150):
        model.train()
        loss = loss_fn(model(x).squeeze(), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    model.eval()
    with no_grad():
        assert ((model(x).squeeze().numpy() > 0.5) == y).mean() > 0.95


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(in_channels=1, out_channels=4, kernel_size=3, padding="same")
        self.conv2 = nn.Conv2d(4, 8, 3, 1)
        self.pool = nn.MaxPool2d(2, 2)
        self.fc = nn.Linear(8, 2)

    def forward(self, x):
        x = self.pool(F.relu(self.conv1(x)))
        x = F.max_pool2d(F.relu(self.conv2(x)), 2)
        x = F.dropout(x.view(x.shape[0], -1), p=0.1, training=self.training)
        return F.log_softmax(self.fc(x.flatten(1)), dim=1)


def stripes():
    """Noisy images with a line across them, or down them."""
    random = np.random.default_rng(0)
    x, y = random.normal(0, 0.1, (64, 1, 8, 8)), np.arange(64) % 2
    for image, label in zip(x[:, 0], y, strict=True):
        (image.T if label else image)[random.integers(8)] += 1
    return x, y


@pytest.mark.parametrize("wrap", [lambda f: f, autograd.jit], ids=["eager", "compiled"])
def test_week_3_a_convolutional_network_and_its_checkpoint(wrap, tmp_path):
    (x, y), model = stripes(), Net()
    groups = [{"params": model.fc.parameters(), "lr": 0.05}]
    groups.append({"params": [p for name, p in model.named_parameters() if "conv" in name]})
    optimizer = optim.AdamW(groups, lr=0.02)
    scheduler = optim.lr_scheduler.StepLR(optimizer, step_size=10, gamma=0.7)

    @wrap
    def train(data, target):
        optimizer.zero_grad()
        F.nll_loss(model(data), target).backward()
        optimizer.step()

    for _ in range(20):
        for data, target in nn.data.batches(x, y, batch_size=16):
            train(data, target)
        scheduler.step()
    assert optimizer.param_groups[0]["lr"] == pytest.approx(0.05 * 0.49)
    nn.save(model, tmp_path / "net")
    with no_grad():
        _, predicted = nn.load(tmp_path / "net", into=Net()).eval()(x).max(dim=1)
    assert (predicted == y).sum().item() >= 61


class Attention(nn.Module):
    def __init__(self, width, steps):
        super().__init__()
        self.key, self.query, self.value = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.register_buffer("tril", np.tril(np.ones((steps, steps))))

    def forward(self, x):
        _, T, C = x.shape
        scores = self.query(x) @ self.key(x).transpose(-2, -1) * C**-0.5
        scores = scores.masked_fill(self.tril[:T, :T] == 0, float("-inf"))
        return F.softmax(scores, dim=-1) @ self.value(x)


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.places = nn.Embedding(4, 8), nn.Embedding(5, 8)
        self.blocks = nn.ModuleList([Attention(8, 5) for _ in range(2)])
        self.norm, self.head = nn.LayerNorm(8), nn.Linear(8, 4)

    def forward(self, idx):
        x = self.tokens(idx) + self.places(np.arange(idx.shape[1]))
        for block in self.blocks:
            x = x + block(x)
        return self.head(self.norm(x))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.cell, self.head = nn.Embedding(4, 8), nn.Linear(8, 8), nn.Linear(8, 4)

    def forward(self, idx):
        h, outputs = Tensor(np.zeros((len(idx), 8))), []
        for t in range(idx.shape[1]):
            h = F.tanh(self.embed(idx[:, t]) + self.cell(h))
            outputs.append(self.head(h))
        return np.stack(outputs, 1)


@pytest.mark.parametrize("kind", [Recurrent, Transformer])
def test_week_4_a_language_model_learns_to_recall_the_first_token(kind, monkeypatch):
    compiled, jit = [], autograd.jit
    monkeypatch.setattr(
        nn.training.gradient, "jit", lambda *a, **k: compiled.append(jit(*a, **k)) or compiled[0]
    )
    ids = np.random.default_rng(0).integers(4, size=(128, 5))
    targets = np.where(np.arange(5) > 0, ids[:, :1], -100)
    model = kind()
    nn.fit(model, ids, targets, loss=nn.CrossEntropyLoss(), progress=False, max_grad_norm=1.0)
    assert compiled[0].eager_reason is None
    logits = model(ids)
    assert F.cross_entropy(logits.view(-1, 4), targets.reshape(-1)).item() < 0.1
    assert nn.accuracy(logits, targets) > 0.98
