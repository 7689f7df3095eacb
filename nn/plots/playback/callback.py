"""`Playback`: records a run as it trains."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from autograd.base.primitive import Numeric
from autograd.graph.state import grad_of
from nn.data.tables import as_inputs, paired
from nn.layers.module import Module
from nn.losses.modules import loss_name
from nn.plots.playback.footage import Run
from nn.plots.playback.player import Comparison
from nn.plots.playback.recording import Reel, spaced
from nn.training.evaluation import inputs_for, named_inputs, plain
from nn.training.history import History
from nn.training.watch import Watcher
from optim.checks import whole_number
from optim.optimizer import Optimizer

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


class Playback(Comparison):
    """Records training, and plays it back: weights, neurons, boundary or curve, loss, gradients.

    Pass it to `fit` as a callback, or call it after each step of your own loop. In a notebook it
    is a player. `x` and `y` are the points that it shows.

    - `loss`: the loss function, for a loop of your own. `fit` tells it its own.
    - `name`: the run's title. By default, the optimizer's name.
    - `frames`: the most epochs to show. A longer run shows all the first ones, and fewer later.

    >>> import nn
    >>> x, y = nn.datasets.xor()
    >>> model = nn.MLP(2, [3, 1], activation="tanh")
    >>> film = nn.Playback(model, x, y)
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
        """The epochs that the player shows. Epoch 0 is the model before training."""
        recording = self._run.recording
        return recording.shown(spaced(recording.last, recording.most_frames - 1))

    def before_training(self, watcher: Watcher, optimizer: Optimizer) -> None:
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
        if loss_name(run.loss) != loss_name(watcher.objective.loss):
            run.recording.curves.pop("val_loss", None)  # the chart is of the new loss
        run.loss, run.penalty = watcher.objective.loss, watcher.objective.penalty
        run.rows, run.goes_back = watcher.training, watcher.patience is not None
        run.recording.best = None
        run.recording.allow_for(len(watcher.training[0]))
        used = filter(None, [*run.optimizer.split(", then "), type(optimizer).__name__])
        run.optimizer = ", then ".join(dict.fromkeys(used))

    def __call__(self, loss: Any = None) -> None:
        """Record one more epoch. Only a film that was told no loss function needs `loss`."""
        run, recording = self._run, self._run.recording
        if isinstance(loss, History):  # its training loss is a mean over many weights, so unused
            run.ending = loss
            recording.add(is_best=run.goes_back and loss.best_epoch == loss.epochs)
            if loss.val_loss:
                recording.curves.setdefault("val_loss", {})[recording.last] = loss.val_loss[-1]
            return
        if loss is not None and plain(loss).size != 1:
            raise ValueError(f"the loss must be one number, but has shape {plain(loss).shape}")
        self._check_layers()
        run.ending = recording.best = None
        if loss is None or run.loss is not None:
            return recording.add()
        # The usual loop computes its loss before the step, so it belongs to the epoch before.
        number = float(plain(loss).item())
        if is_earlier := recording.explains(loss):
            recording.report(number, with_grads=grad_of(loss) is not None)
        recording.add()
        if recording.explains(loss):
            recording.report(number, with_grads=grad_of(loss) is not None)
        elif not is_earlier:
            recording.report(number, with_grads=True)
            run.is_hearsay = True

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
