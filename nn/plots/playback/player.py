"""`Comparison`: one or more recorded runs as a page, and as notebook output."""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd.show.player.shell import Playable, asset, document, notebook_bundle
from autograd.show.render import FilePath, format_of, write
from nn.plots.playback.footage import Footage, Run
from nn.plots.playback.recording import spaced
from nn.plots.training import HUGE, colour, literal, plot_decision_boundary, scale_losses

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_RUNS = 6
MOST_BYTES = 2_500_000  # of a page; a notebook adds a still picture, and escapes the quotes
TITLE = "Training, played back"
RUN_COLOURS = ("#00805e", "#c2185b", "#5b3fc4", "#8a6100", "#1b2430", "#00769b")
_SCRIPTS = ("paint.js", "tracks.js", "network.js", "answer.js", "charts.js", "player.js")
_CONTROLS = (
    '<label id="lines"><span>Lines:</span> <select id="quantity" aria-label="What the lines show">'
    "<option>weights<option>gradients</select></label>"
)


class Comparison(Playable):
    """Runs side by side along one slider. `Playback.compare` makes it."""

    def __init__(self, runs: Sequence[tuple[str | None, Run]]) -> None:
        if not 1 <= len(runs) <= MOST_RUNS:
            raise ValueError(f"a player shows from 1 to {MOST_RUNS} runs, but got {len(runs)}")
        self._runs = runs

    def html(self) -> str:
        """The player as one HTML document that works offline, of less than 3 MB."""
        return self._page(self._footage())

    def save(self, path: FilePath) -> None:
        """Write the player (.html), or a still picture of how training ended (.png)."""
        is_page = format_of(path, ("html", "png")) == "html"
        write(path, self.html().encode() if is_page else _still(self._footage(), dpi=144))

    def _footage(self) -> list[tuple[str, Footage]]:
        names = [name or run.name or run.optimizer or "Training" for name, run in self._runs]
        return [
            (name + f" {names[: i + 1].count(name)}" * (names.count(name) > 1), Footage(run))
            for i, (name, (_, run)) in enumerate(zip(names, self._runs, strict=True))
        ]

    def _page(self, runs: list[tuple[str, Footage]]) -> str:
        """With as many frames as fit."""
        recordings = [footage.recording for _, footage in runs]
        last = max(recording.last for recording in recordings)
        count = max(recording.most_frames for recording in recordings)
        while True:
            stops = set(spaced(last, count - 1))
            data = [
                footage.pack(name[:200], kept.shown(stops)) | {"colour": ink}
                for (name, footage), kept, ink in zip(runs, recordings, RUN_COLOURS, strict=False)
            ]
            body, style = asset("player.html", __package__), asset("player.css", __package__)
            scripts = [asset(name, __package__) for name in _SCRIPTS]
            page = document(TITLE, body, data, [style], scripts, _CONTROLS)
            if (size := len(page.encode())) <= MOST_BYTES or count == 2:
                return page
            count = max(2, min(len(stops) - 1, len(stops) * MOST_BYTES // size))

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        runs = self._footage()
        height = 560 if len(runs) <= 3 else 620  # which a notebook shows whole on a small laptop
        return notebook_bundle(self._page(runs), TITLE, height, _still(runs, dpi=72))

    def __repr__(self) -> str:
        return f"<Comparison of {len(self._runs)} runs: show it in a notebook, or .save() it>"


def _still(runs: list[tuple[str, Footage]], dpi: int) -> bytes:
    """The losses, and the answers of the weights that each run ended with, as a PNG."""
    from matplotlib.figure import Figure

    drawn = [i for i, (_, footage) in enumerate(runs) if footage.view.kind != "none"]
    across = len(drawn) if len(drawn) <= 3 else (len(drawn) + 1) // 2
    lines = [drawn[:across], drawn[across:]] if drawn[across:] else [drawn]
    figure = Figure(figsize=(4.4 + 3 * across, 3.2 * len(lines)), layout="constrained")
    mosaic: Any = [["loss", *line, "."][: across + 1] for line in lines]
    axes = figure.subplot_mosaic(mosaic, width_ratios=[1.4] + [1] * across)
    _draw_losses(axes["loss"], runs)
    for i in drawn:
        name, footage = runs[i]
        with footage.recording.at(epoch := footage.recording.best or footage.recording.last):
            _draw_answers(axes[i], footage, RUN_COLOURS[i])
        axes[i].set_title(literal(f"{name}\nepoch {epoch:,}"), fontsize="medium")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=dpi)
    return picture.getvalue()


def _draw_losses(ax: Axes, runs: list[tuple[str, Footage]]) -> None:
    for (name, footage), ink in zip(runs, RUN_COLOURS, strict=False):
        for key, (epochs, losses) in ((key, rows.T) for key, rows in footage.curves().items()):
            note = ": validation" if key != "loss" else ", as reported" * footage.is_hearsay
            style, shown = "-" if key == "loss" else "--", np.ma.masked_outside(losses, -HUGE, HUGE)
            ax.plot(epochs, shown, style, color=ink, label=literal(name + note))
        if best := footage.recording.best:
            ax.axvline(best, color=ink, linestyle=":", label=f"best epoch: {best:,}")
    scale_losses(ax, [[*footage.losses.values()] for _, footage in runs], clips=len(runs) > 1)
    ax.set(xlabel="epoch", ylabel="loss")
    ax.locator_params(axis="x", integer=True)
    ax.legend(frameon=False, fontsize="small")


def _draw_answers(ax: Axes, footage: Footage, ink: str) -> None:
    """The player's large picture, of the model as it stands."""
    view, fixed = footage.view, footage.view.describe()
    answers = view.measure().clip(-HUGE, HUGE)
    names = [literal(name) for name in footage.anatomy.input_names]
    if view.kind == "boundary":
        how: Any = {"threshold": view.cut, "resolution": view.sides[0], "ax": ax}
        labels = np.array(view.classes, float)[fixed["labels"]]
        plot_decision_boundary(view.model, view.x[view.shown], labels, **how)
    elif view.kind == "surface":
        (targets, *_), surface = fixed["targets"], answers.reshape(view.sides[0], -1)
        scale: Any = {"cmap": "coolwarm", "vmin": min(targets), "vmax": max(targets)}
        ax.pcolormesh(*view.grid.T.reshape(2, *surface.shape), surface, **scale)
        across, up = fixed["points"]
        ax.scatter(across, up, c=targets, s=16, edgecolors="black", linewidths=0.5, **scale)
    elif view.kind == "confusion":
        pale = 2 * answers.max()  # so that black digits show on it
        ax.imshow(answers, cmap="Blues", vmin=0, vmax=pale, aspect="auto")
        for row, column in np.argwhere(answers):
            ax.text(column, row, f"{answers[row, column]:.0f}", ha="center", va="center", size=7)
        ax.set_xticks(range(len(answers)), view.classes)
        ax.set_yticks(range(len(answers)), view.classes)
        names = ["predicted class", "true class"]
    else:
        series = fixed["series"]
        for k, (targets, outputs) in enumerate(zip(fixed["targets"], answers, strict=True)):
            style: Any = {"color": colour(k), "label": series[k]} if series else {"color": ink}
            if view.kind == "curve":
                ax.plot(fixed["points"][0], targets, ".", color=style["color"], alpha=0.4)
                ax.plot(view.grid, outputs, **style)
            else:
                ax.plot(targets, targets, color="#7d8794", linewidth=1)
                ax.plot(targets, outputs, ".", **style)
                names = ["target", "output"]
        if series:
            ax.legend(title="class" if view.classes else None, fontsize="small")
    ax.set(**dict(zip(("xlabel", "ylabel"), names, strict=False)))
