"""What every player shares: a page with a bar of controls, and its place in a notebook."""

from __future__ import annotations

import html
import json
from collections.abc import Sequence
from importlib import resources
from string import Template
from typing import Any

from autograd.show.render import as_base64


def asset(name: str, package: str | None = __package__) -> str:
    """The text of a file that lies in a package's folder."""
    return resources.files(package or "").joinpath(name).read_text("utf-8")


def document(
    title: str,
    body: str,
    data: Any,
    styles: Sequence[str] = (),
    scripts: Sequence[str] = (),
    controls: str = "",
) -> str:
    """One HTML file that works offline. `body` goes under the bar, and `controls` at its end.

    The scripts find `data` in `pageData`, and call `timeline` of shell.js to make the bar work.
    """
    return Template(asset("shell.html")).substitute(
        title=html.escape(title),
        body=body,
        controls=controls,
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        styles="\n".join([asset("shell.css"), *styles]),
        scripts="\n".join([asset("shell.js"), *scripts]),
    )


def notebook_bundle(
    page: str, title: str, height: int, png: bytes, summary: str = "", text: str = ""
) -> dict[str, str]:
    """A page in a frame, with some `text` folded under it, and a still picture to stand in for it.

    An untrusted notebook drops the frame, and so shows the picture. A sanitised export would spell
    the frame's source out. But it also drops `style` and keeps `class`, which then hides it all.
    """
    picture = as_base64(png)
    still = f'img[src*="{picture[-48:]}"]'  # a PNG ends in checksums of its content
    details = f"<details><summary>{summary}</summary><pre>{html.escape(text)}</pre></details>"
    return {
        "text/html": '<div class="lm-Widget lm-mod-hidden" style="display:block !important">'
        f'<style media="not all">{still}, .jp-OutputArea-child:has({still}) {{display:none}}'
        f'</style><iframe sandbox="allow-scripts" allow="fullscreen *" title="{html.escape(title)}"'
        f' style="width:100%; height:{height}px; border:1px solid #c5ceda; border-radius:8px; '
        f'box-sizing:border-box" onload="{html.escape(asset("notebook.js"))}" '
        f'srcdoc="{html.escape(page)}"></iframe>{details if text else ""}</div>',
        "image/png": picture,
    }


class Playable:
    """Shows itself in a notebook. A subclass returns a `notebook_bundle` as its mime bundle."""

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        raise NotImplementedError

    def _ipython_display_(self) -> None:
        """As two outputs: an export takes the HTML of each, and sanitising lets no image stay."""
        import importlib

        display = importlib.import_module("IPython.display").display  # only IPython calls this
        scrolls = {"image/png": {"unconfined": True}}  # or a wide one shrinks until it is illegible
        for kind, content in self._repr_mimebundle_().items():
            display({kind: content, "text/plain": repr(self)}, metadata=scrolls, raw=True)
