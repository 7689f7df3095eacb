"""Turn a Graphviz graph into files and notebook output."""

from __future__ import annotations

import io
import os
import re
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import graphviz
    from PIL import Image

FilePath: TypeAlias = str | os.PathLike[str]

FORMATS = ("svg", "png", "pdf", "dot")
FONT = "Helvetica,Arial,sans-serif"
_LONGEST_LINE = 200
_NOTEBOOK_WIDTH = 860  # pixels, beside JupyterLab's file browser on a laptop
_LEAST_ZOOM = 0.92  # pixels a point, at which the digits of a grid are 11 pixels high
_INSTALL = {"win32": "winget install Graphviz.Graphviz", "darwin": "brew install graphviz"}
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_one_at_a_time = threading.Lock()  # Graphviz keeps global state


class Picture:
    """A graph that shows itself in a notebook and saves itself. `digraph` can still be edited.

    >>> import graphviz
    >>> graph = graphviz.Digraph()
    >>> graph.node("a", label=f"<{escape('x < y')}>")
    >>> "x &lt; y" in Picture(graph).svg()
    True
    """

    formats: tuple[str, ...] = FORMATS

    def __init__(self, digraph: graphviz.Digraph, zoom: float = 1.0) -> None:
        self.digraph, self.zoom = digraph, zoom

    def render(self, format: str, dpi: float = 144, pixels: int = 10_000) -> bytes:
        """The picture in one of Graphviz's formats. A PNG shrinks to `pixels` a side at most."""
        if not dpi > 0:
            raise ValueError(f"dpi must be a positive number, not {dpi!r}")
        if format == "dot":
            return str(self.digraph.source).encode()
        digraph = self.digraph.copy()
        if format == "png":
            size = digraph.graph_attr.get("size") or str(pixels / dpi / self.zoom)
            digraph.graph_attr.update(dpi=str(dpi * self.zoom), size=size)
        elif self.zoom != 1 and format in FORMATS:
            digraph.graph_attr.update(dpi=str(72 * self.zoom))
        try:
            import pygraphviz  # which brings its own Graphviz, but needs GLib and X11 on Linux
        except ImportError as error:
            return _by_the_system(digraph, format, error)
        with _one_at_a_time, _without_font_warnings():
            graph = pygraphviz.AGraph(string=digraph.source)
            return bytes(graph.draw(format=format, prog=digraph.engine))

    def svg(self) -> str:
        """The `<svg>` element, ready to be put in a page."""
        document = self.render("svg").decode()
        return document[document.index("<svg") :]

    def save(self, path: FilePath, dpi: float = 144) -> None:
        """Write a file in the one of `formats` that the name's ending says."""
        write(path, self.render(format_of(path, self.formats), dpi))

    def preview(self) -> bytes:
        """A PNG for the screen, in 256 colours so that notebooks stay small."""
        file = io.BytesIO()
        self.image(dpi=80, pixels=3000).save(file, "PNG")
        return file.getvalue()

    def image(self, dpi: float, pixels: int) -> Image.Image:
        """The picture as a Pillow image with a palette."""
        from PIL import Image

        with Image.open(io.BytesIO(self.render("png", dpi, pixels))) as full:
            return full.convert("RGB").quantize()

    def notebook_svg(self) -> str:
        """The `<svg>` element, shrunk to fit a notebook but never beyond being legible."""
        svg = self.svg()
        size: Any = re.search(r'width="([\d.]+)pt" height="([\d.]+)pt"', svg)
        width, height = float(size[1]), float(size[2])
        zoom = max(_LEAST_ZOOM, min(4 / 3, _NOTEBOOK_WIDTH / width))
        return svg.replace(size[0], f'width="{width * zoom:.0f}" height="{height * zoom:.0f}"', 1)

    def below(self, text: str, description: str) -> dict[str, str]:
        """A notebook's output that shows some text, and the picture under it."""
        import html

        picture = as_base64(self.notebook_svg().encode())
        return {
            "text/plain": text,
            "text/html": f"<pre style='font-family:monospace'>{html.escape(text)}</pre>"
            "<img style='max-width:none' "
            f"alt='{description}' src='data:image/svg+xml;base64,{picture}'>",
        }

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        # An untrusted notebook shows no SVG, and falls back on the PNG.
        bundle = {"image/svg+xml": self.notebook_svg(), "image/png": as_base64(self.preview())}
        return bundle, {kind: {"unconfined": True} for kind in bundle}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: show it in a notebook, or call .save('graph.png')>"


def _by_the_system(digraph: graphviz.Digraph, format: str, reason: ImportError) -> bytes:
    import graphviz

    try:
        return bytes(digraph.pipe(format, quiet=True))
    except graphviz.ExecutableNotFound:
        command = _INSTALL.get(sys.platform, "sudo apt install graphviz")
        raise ImportError(
            f"drawing needs Graphviz, but pygraphviz does not load ({reason}) and there is no "
            f"`dot` on the PATH. Install it with `{command}`"
        ) from None


def printable(text: object) -> str:
    """The text with control characters spelled out, since XML cannot hold them."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def escape(text: object) -> str:
    r"""Any text, made to appear as typed inside an HTML-like label: `label=f"<{escape(text)}>"`.

    >>> print(escape(r"<b> \N"))
    &lt;b&gt; \\N
    """
    import html

    # Graphviz cannot read a very long line, or an empty one, and expands \N and its kin even here.
    lines = [
        html.escape(line[start : start + _LONGEST_LINE] or " ", quote=False)
        for line in printable(text).split("\n")
        for start in range(0, len(line) or 1, _LONGEST_LINE)
    ]
    return "<br/>".join(lines).replace("\\", "\\\\").replace('"', "&quot;")


def format_of(path: FilePath, known: Sequence[str]) -> str:
    """The format that a file name asks for."""
    format = os.path.splitext(path)[1][1:].lower()
    if format not in known:
        endings = ", ".join(f".{name}" for name in known)
        raise ValueError(
            f"unknown format for {os.fspath(path)!r}: end the name in one of {endings}"
        )
    return format


def write(path: FilePath, content: bytes) -> None:
    """Write content that is already complete, so that a failure leaves an older file intact."""
    with open(path, "wb") as file:
        file.write(content)


def as_base64(content: bytes) -> str:
    import base64

    return base64.b64encode(content).decode()


@contextmanager
def _without_font_warnings() -> Iterator[None]:
    """The bundled Fontconfig complains about newer system settings, straight to descriptor 2."""
    if sys.stderr is None:  # as under pythonw, where there is no such descriptor
        yield
        return
    sys.stderr.flush()
    original = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
