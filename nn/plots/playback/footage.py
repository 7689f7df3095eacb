"""Measure the frames of a run, and pack the numbers small enough to travel inside a page."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograd.base.primitive import Numeric
from autograd.graph.node import Node
from autograd.graph.state import data_of, grad_of
from autograd.ops.reductions import norm
from autograd.show.render import as_base64
from nn.data import Array
from nn.losses import cross_entropy, mse_loss
from nn.losses.modules import loss_name
from nn.plots.playback.anatomy import Anatomy, Entry
from nn.plots.playback.recording import Reel, spaced
from nn.plots.playback.view import Viewpoint
from nn.training.batches import Rows
from nn.training.evaluation import CHUNK_ROWS, outputs, plain
from nn.training.history import History
from nn.training.problem import TrainingLoss

CURVE_POINTS = 400
LEVELS = 254  # of a byte; the one above stands for NaN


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
    reports_loss: bool = False  # the user's loop gave the numbers, of a loss that may be unknown
    ending: History | None = None  # the history, which learns its status after the last call


class Footage:
    """The measurements of one run. Each frame is measured once, when it is first asked for."""

    def __init__(self, run: Run) -> None:
        self.run, self.recording, twin = run, run.recording, run.recording.twin
        with self.recording.at(self.recording.last):
            self.objective = self._objective()
            self.loss_name = loss_name(getattr(self.objective, "loss", None))
            self.anatomy = Anatomy(twin, run.x, run.input_names)
            self.view = Viewpoint(twin, run.x, run.y, self.loss_name, coarse=self.anatomy.by_row)
            if self.objective is not None:
                self.rows = run.rows or self.objective.rows(run.x, run.y)
        self._measured: dict[int, dict[str, Any]] = {}

    def _objective(self) -> TrainingLoss | None:
        run, twin = self.run, self.recording.twin
        if run.loss is not None:
            return TrainingLoss(twin, run.loss, run.penalty)
        if run.reports_loss:
            return None
        has_labels = outputs(twin, run.x[:1]).size > run.y[:1].size
        return TrainingLoss(twin, cross_entropy if has_labels else mse_loss, None)

    def frame(self, epoch: int) -> dict[str, Any]:
        """Every number that the player shows of a kept epoch."""
        if epoch not in self._measured:
            with self.recording.at(epoch):
                self._measured[epoch] = self._measure(epoch)
        return self._measured[epoch]

    def _measure(self, epoch: int) -> dict[str, Any]:
        anatomy, loss = self.anatomy, self.recording.curves["loss"][epoch]
        if self.objective is not None:
            self.recording.twin.zero_grad()
            total = self.objective(*_at_most(self.rows, CHUNK_ROWS))
            if getattr(total, "requires_grad", False):
                total.backward()
            loss = plain(total).item() if math.isnan(loss) else loss
        responses = anatomy.responses(self.view.neuron_grid)
        return {
            "loss": loss,
            "accuracy": self.view.accuracy(),
            "weights": _numbers(anatomy.weights, data_of),
            "gradients": _numbers(anatomy.weights, grad_of),
            "biases": _numbers(anatomy.biases, data_of),
            "sizes": [_root_mean_square(entries) for entries in anatomy.layers.values()],
            "responses": np.zeros((0, 1)) if responses is None else responses,
            "answers": self.view.measure(),
        }

    def curves(self, epochs: Sequence[int]) -> dict[str, Array]:
        """The losses as rows of (epoch, value): at the frames, and the extremes between them."""
        curves = {}
        for name, numbers in self.recording.curves.items():
            curve = np.array(numbers)
            if name == "loss":
                curve[list(epochs)] = [self.frame(epoch)["loss"] for epoch in epochs]
            known = np.flatnonzero(~np.isnan(curve))
            edges = np.searchsorted(known, spaced(self.recording.last, CURVE_POINTS))
            spans = [span for span in np.split(known, edges) if span.size]
            chosen = {span[pick(curve[span])] for span in spans for pick in (np.argmin, np.argmax)}
            kept = np.union1d(np.intersect1d(known, epochs), list(chosen)).astype(int)
            curves[name] = np.column_stack([kept, curve[kept]])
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
            "epochs": list(epochs),
            "view": self.view.describe() | {"names": anatomy.input_names[:2]},
            "columns": anatomy.columns,
            "neurons": anatomy.neurons,
            "synapses": anatomy.synapses,
            "listed": anatomy.listed,
            "outline": "" if anatomy.neurons or anatomy.listed else repr(anatomy.model)[:2000],
            "layers": list(anatomy.layers),
            "curves": {key: _floats(rows, "<f8") for key, rows in self.curves(epochs).items()},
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


def _at_most(rows: Rows, count: int) -> Rows:
    if len(rows[0]) <= count:
        return rows
    chosen = np.random.default_rng(0).choice(len(rows[0]), count, replace=False)
    return tuple(part[chosen] for part in rows)


def _numbers(entries: Iterable[Entry | None], read: Callable[[Node], Any]) -> list[Any]:
    """The data or gradient of each entry, and NaN where there is none."""
    found = [(read(entry[0]), entry[1]) if entry else (None, ()) for entry in entries]
    return [math.nan if whole is None else np.asarray(whole)[index] for whole, index in found]


def _root_mean_square(entries: list[Entry]) -> float:
    parts = [np.asarray(g)[index] for node, index in entries if (g := grad_of(node)) is not None]
    if not parts:
        return math.nan
    joined = np.concatenate(parts, axis=None)
    return float(norm(joined)) / math.sqrt(joined.size)


def _deflated(numbers: Array) -> str:
    return as_base64(zlib.compress(numbers.tobytes()))


def _floats(numbers: Array, dtype: str = "<f4") -> dict[str, Any]:
    with np.errstate(over="ignore"):
        return {"shape": numbers.shape, dtype[1:]: _deflated(numbers.astype(dtype))}


def _bytes(numbers: Array, squash: bool) -> dict[str, Any]:
    """Each row as 255 levels between its extremes, and each level as its change from the last.

    Rows are smooth, so the changes repeat and compress well. `squash` spends the levels on the
    numbers near zero, where a boundary is.
    """
    numbers = np.arcsinh(numbers) if squash else numbers
    is_finite = np.abs(numbers) < 1e38
    low = np.min(numbers, -1, where=is_finite, initial=1e38, keepdims=True)
    high = np.max(numbers, -1, where=is_finite, initial=-1e38, keepdims=True)
    with np.errstate(all="ignore"):
        levels = np.rint(LEVELS * (numbers - low) / np.where(high > low, high - low, 1))
    codes = np.where(is_finite, levels, LEVELS + 1).astype(np.uint8).ravel()
    return {
        "shape": numbers.shape,
        "changes": _deflated(np.diff(codes, prepend=np.uint8(0))),
        "limits": _floats(np.concatenate([low, high], -1)),
        "squashed": squash,
    }
