"""`Playback`: records a run as it trains."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from autograd.base.primitive import Numeric
from nn.data.tables import as_inputs, paired
from nn.layers.module import Module
from nn.plots.playback.footage import Run
from nn.plots.playback.player import Comparison
from nn.plots.playback.recording import Reel
from nn.training.evaluation import inputs_for, named_inputs, plain
from nn.training.history import History
from optim.checks import whole_number

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


class Playback(Comparison):
    """Records training, and plays it back: weights, neurons, boundary or curve, loss, gradients.

    Pass it to `fit` as a callback, or call it after each step of your own loop. In a notebook it
    is a player. `x` and `y` are the points that it shows.

    - `loss`: the loss function, for a loop of your own. `fit` tells it its own.
    - `name`: the run's title. By default, the optimizer's name.
    - `frames`: the most epochs to keep. A longer run keeps all the first ones, and fewer later.

    >>> import nn
    >>> x, y = nn.datasets.xor()
    >>> model = nn.MLP(2, [3, 1], activation="tanh")
    >>> film = Playback(model, x, y)
    >>> history = nn.fit(model, x, y, epochs=5, callbacks=film, progress=False)
    >>> film.epochs
    [0, 1, 2, 3, 4, 5]
    """

    def __init__(
        self,
        model: Module,
        x: Any,
        y: Any,
        loss: Callable[..., Numeric] | None = None,
        *,
        name: str | None = None,
        frames: int = 201,
    ) -> None:
        if not isinstance(model, Module):
            raise TypeError(f"Playback records an nn.Module, but got {type(model).__name__}")
        if loss is not None and not callable(loss):
            raise TypeError(f"loss takes a function such as nn.mse_loss, not {loss!r:.60}")
        inputs, targets = paired(inputs_for(model, x), as_inputs(y, "y"))
        names = [str(column)[:40] for column in getattr(named_inputs(model, x), "columns", ())]
        count = inputs.shape[1]
        names = names or ["x" + str(i).translate(_SUBSCRIPTS) * (count > 1) for i in range(count)]
        recording = Reel(model, inputs, whole_number("frames", frames, least=2))
        self._model = model
        self._run = Run(recording, inputs, targets, names, name and str(name), loss)
        super().__init__([(None, self._run)])

    @property
    def epochs(self) -> list[int]:
        """The epochs whose weights are kept. Epoch 0 is the model before training."""
        return list(self._run.recording.frames)

    def before_training(self, *, loss: Any, penalty: Any, optimizer: Any, rows: Any) -> None:
        """`fit` says here what it is about to minimise, and how."""
        run, recording = self._run, self._run.recording
        if set(recording.nodes).isdisjoint(optimizer.parameters):
            raise ValueError(
                "this Playback records another model than the one that fit trains; "
                "make one for each model, and show them together with nn.Playback.compare"
            )
        if recording.last == 0:  # the model may have been changed since
            run.recording = Reel(self._model, run.x, recording.most_frames)
        self._check_layers()
        run.loss, run.penalty, run.rows = loss, penalty, rows
        used = filter(None, [*run.optimizer.split(", then "), type(optimizer).__name__])
        run.optimizer = ", then ".join(dict.fromkeys(used))

    def __call__(self, loss: Any = None) -> None:
        """Record one more epoch. `loss` is its loss, which is measured if not given."""
        run, numbers = self._run, {}
        if isinstance(loss, History):
            run.ending = loss
            curves = {"loss": loss.loss, "val_loss": loss.val_loss}
            numbers = {name: curve[-1] for name, curve in curves.items() if curve}
        elif loss is not None:
            if (number := plain(loss)).size != 1:
                raise ValueError(f"the loss must be one number, but has shape {number.shape}")
            numbers = {"loss": float(number.item())}
        if not isinstance(loss, History):  # `fit` has been through `before_training`
            self._check_layers()
        run.reports_loss |= bool(numbers)
        run.recording.add(numbers, with_grads=run.loss is None)

    def _check_layers(self) -> None:
        if not set(self._model.parameters()) <= set(self._run.recording.nodes):
            raise ValueError(
                "the model has new parameters since the recording began; start another Playback"
            )

    @staticmethod
    def compare(*films: Playback | Mapping[str, Playback]) -> Comparison:
        """One player for up to six runs, given one by one or as a dict by name."""
        runs = []
        for given in films:
            if isinstance(given, Mapping):
                named = [(str(name), film) for name, film in given.items()]
            else:
                named = [("", film) for film in (given if isinstance(given, list) else [given])]
            for name, film in named:
                if not isinstance(film, Playback):
                    raise TypeError(f"compare takes Playbacks, but got {type(film).__name__}")
                runs.append((name, film._run))
        return Comparison(runs)

    def __repr__(self) -> str:
        epochs = self._run.recording.last
        return f"<Playback of {epochs:,} epochs: show it in a notebook, or .save() it>"
