"""Measure the frames of a run, and pack the numbers small enough to travel inside a page."""

from __future__ import annotations

import contextlib
import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograd.base.primitive import Numeric
from autograd.graph.node import Node
from autograd.graph.state import data_of, grad_of, is_tracked
from autograd.graph.tensor import Tensor
from autograd.ops.reductions import norm
from autograd.show.render import as_base64
from nn import losses
from nn.data import Array
from nn.losses.modules import loss_name
from nn.plots.playback.anatomy import Anatomy, Entry
from nn.plots.playback.recording import Reel, spaced
from nn.plots.playback.view import Viewpoint
from nn.training.batches import Rows
from nn.training.evaluation import CHUNK_ROWS, outputs, plain
from nn.training.history import History
from nn.training.pieces import PiecewiseLoss
from nn.training.problem import TrainingLoss

CURVE_POINTS = 400
LARGEST = 1e305  # of a picture's numbers, or the span between them would overflow
LEVELS = 254  # of a byte; the one above stands for NaN
USUAL_LOSSES = [getattr(losses, name) for name in losses.__all__]


@dataclass
class Run:
    """A recording, and what is known of how it came about."""

    recording: Reel
    x: Array
    y: Array
    input_names: list[str]
    name: str | None
    loss: Callable[..., Numeric] | None
    penalty: Any = None
    rows: Rows | None = None  # those that `fit` trains on
    optimizer: str = ""
    goes_back: bool = False  # to the best weights, as `fit` does with `patience`
    is_hearsay: bool = False  # the user's loop gave losses, of weights that are not known
    ending: History | None = None  # the history, which learns its status after the last call


class Footage:
    """The measurements of one run. Each frame is measured once, when it is first asked for."""

    def __init__(self, run: Run) -> None:
        self.run, self.recording, twin = run, run.recording, run.recording.twin
        self.objective = self._objective()
        self.loss_name = loss_name(getattr(self.objective, "loss", None))
        with self.recording.at(self.recording.last):
            self.anatomy = Anatomy(twin, run.x, run.input_names)
            self.view = Viewpoint(twin, run.x, run.y, self.loss_name, coarse=self.anatomy.by_row)
        self.losses = self.recording.curves["loss"]
        if self.objective is not None:
            self.rows = self._rows(self.objective)
            self.losses = dict(self._losses(self.objective))
        self.is_hearsay = run.is_hearsay and self.objective is None
        self._measured: dict[int, dict[str, Any]] = {}

    def _objective(self) -> TrainingLoss | None:
        """The loss that was named, or else the usual one that gives the reported numbers."""
        run, twin = self.run, self.recording.twin
        # Pieces keep the memory of a gradient over many rows small.
        is_large = len((run.rows or [run.x])[0]) > CHUNK_ROWS
        trains = all(any(frame.trainable) for frame in self.recording.frames.values())
        kind = PiecewiseLoss if is_large and trains else TrainingLoss
        if run.loss is not None:
            return kind(twin, run.loss, run.penalty)
        if self.recording.curves["loss"]:
            usual = (kind(twin, loss, None) for loss in USUAL_LOSSES)
            return next(filter(self._was_reported, usual), None)
        with self.recording.at(0):
            has_labels = outputs(twin, run.x[:1]).size > run.y[:1].size
        return kind(twin, losses.cross_entropy if has_labels else losses.mse_loss, None)

    def _was_reported(self, objective: TrainingLoss) -> bool:
        """Whether each reported number is this loss: all before their step, or all after it."""
        reported = self.recording.curves["loss"]
        for lag in (0, 1):
            measured = self._losses(objective)
            pairs = ((x, reported[epoch + lag]) for epoch, x in measured if epoch + lag in reported)
            agree = (np.isclose(*pair, rtol=1e-5, atol=1e-14, equal_nan=True) for pair in pairs)
            with contextlib.suppress(ValueError):  # it does not suit the data
                if next(agree, False) and all(agree):
                    return True
        return False

    def _rows(self, objective: TrainingLoss) -> Rows:
        with self.recording.at(0):
            return self.run.rows or objective.rows(self.run.x, self.run.y)

    def _losses(self, objective: TrainingLoss) -> Iterator[tuple[int, float]]:
        """Each kept epoch, and the loss of all rows at its weights."""
        twin, (x, *targets) = self.recording.twin, self._rows(objective)
        for epoch in self.recording.frames:
            with self.recording.at(epoch):
                output = Tensor(outputs(twin, x), requires_grad=False)
                loss = objective.compare(output, *map(np.copy, targets))
                loss = plain(loss + objective.penalty(twin) if objective.penalty else loss).item()
            yield epoch, loss

    def frame(self, epoch: int) -> dict[str, Any]:
        """Every number that the player shows of a kept epoch."""
        if epoch not in self._measured:
            with self.recording.at(epoch):
                self._measured[epoch] = self._measure(epoch)
        return self._measured[epoch]

    def _measure(self, epoch: int) -> dict[str, Any]:
        anatomy = self.anatomy
        if self.objective is not None:
            self.recording.twin.zero_grad()
            if is_tracked(total := self.objective(*self.rows)):
                total.backward()
        responses = anatomy.responses(self.view.neuron_grid)
        return {
            "loss": _marked(self.losses.get(epoch)),
            "accuracy": self.view.accuracy(),
            "weights": _numbers(anatomy.weights, data_of),
            "gradients": _numbers(anatomy.weights, grad_of),
            "biases": _numbers(anatomy.biases, data_of),
            "sizes": [_root_mean_square(entries) for entries in anatomy.layers.values()],
            "responses": np.zeros((0, 1)) if responses is None else responses,
            "answers": self.view.measure(),
        }

    def curves(self) -> dict[str, Array]:
        """The losses as rows of (epoch, value): at the frames, and the extremes between them."""
        curves = {}
        for name, points in (self.recording.curves | {"loss": self.losses}).items():
            epochs, curve = np.array([*points]), np.array([*points.values()])
            edges = np.searchsorted(epochs, spaced(self.recording.last, CURVE_POINTS))
            spans = [span for span in np.split(np.arange(len(curve)), edges) if span.size]
            kept = np.isin(epochs, [*self.recording.frames])
            kept[[s[pick(curve[s])] for s in spans for pick in (np.argmin, np.argmax)]] = True
            curves[name] = np.column_stack([epochs[kept], curve[kept]])
        return curves

    def pack(self, name: str, epochs: Sequence[int]) -> dict[str, Any]:
        """The run at these epochs, for JSON."""
        anatomy, frames = self.anatomy, [self.frame(epoch) for epoch in epochs]
        tracks = {key: np.array([frame[key] for frame in frames], float) for key in frames[0]}
        responses, answers = tracks.pop("responses"), tracks.pop("answers")
        is_field = self.view.kind in ("boundary", "surface")
        status = getattr(self.run.ending, "status", "")
        return {
            "name": name,
            "status": status if status not in ("running", "finished") else "",
            "lossName": self.loss_name if self.loss_name.isidentifier() else "",
            "hearsay": self.is_hearsay,
            "trainingRows": self.run.rows and len(self.run.rows[0]),
            "penalised": self.run.penalty is not None,
            "best": self.recording.best,
            "epochs": list(epochs),
            "view": self.view.describe() | {"names": anatomy.input_names[:2]},
            "columns": anatomy.columns,
            "neurons": anatomy.neurons,
            "synapses": anatomy.synapses,
            "listed": anatomy.listed,
            "outline": "" if anatomy.neurons or anatomy.listed else repr(anatomy.model)[:2000],
            "layers": list(anatomy.layers),
            "curves": {key: _floats(rows, "<f8") for key, rows in self.curves().items()},
            "tracks": {key: _floats(track) for key, track in tracks.items()}
            | {
                "responses": _bytes(responses, squash=False),
                "answers": (
                    _bytes(answers, squash=self.view.kind == "boundary")
                    if is_field
                    else _floats(answers)
                ),
            },
        }


def _marked(number: Any) -> float:
    """For the player, NaN means that there is no such number, and ∞ that it is not finite."""
    return math.nan if number is None else math.inf if math.isnan(number) else float(number)


def _numbers(entries: Iterable[Entry | None], read: Callable[[Node], Any]) -> list[float]:
    """The data or gradient of each entry."""
    found = [(read(entry[0]), entry[1]) if entry else (None, ()) for entry in entries]
    return [_marked(None if whole is None else np.asarray(whole)[index]) for whole, index in found]


def _root_mean_square(entries: list[Entry]) -> float:
    parts = [np.asarray(g)[index] for node, index in entries if (g := grad_of(node)) is not None]
    if not parts:
        return math.nan
    joined = np.concatenate(parts, axis=None)
    return _marked(norm(joined) / math.sqrt(joined.size))


def _deflated(numbers: Array) -> str:
    return as_base64(zlib.compress(numbers.tobytes()))


def _floats(numbers: Array, dtype: str = "<f4") -> dict[str, Any]:
    """In single precision, unless that would turn a number into ∞ or 0."""
    if (np.abs(np.frexp(numbers)[1]) > 126).any():
        dtype = "<f8"
    return {"shape": numbers.shape, dtype[1:]: _deflated(numbers.astype(dtype))}


def _bytes(numbers: Array, squash: bool) -> dict[str, Any]:
    """Each row as 255 levels between its extremes, and each level as its change from the last.

    Rows are smooth, so the changes repeat and compress well. `squash` spends the levels on the
    numbers near zero, where a boundary is.
    """
    numbers = np.arcsinh(numbers) if squash else numbers
    is_finite = np.abs(numbers) < LARGEST
    low = np.min(numbers, -1, where=is_finite, initial=LARGEST, keepdims=True)
    high = np.max(numbers, -1, where=is_finite, initial=-LARGEST, keepdims=True)
    with np.errstate(all="ignore"):
        levels = np.rint(LEVELS * (numbers - low) / np.where(high > low, high - low, 1))
    codes = np.where(is_finite, levels, LEVELS + 1).astype(np.uint8).ravel()
    return {
        "shape": numbers.shape,
        "changes": _deflated(np.diff(codes, prepend=np.uint8(0))),
        "limits": _floats(np.concatenate([low, high], -1)),
        "squashed": squash,
    }
