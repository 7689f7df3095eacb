"""Build the manual as a static site, with the course and the playground: `make site`."""

from __future__ import annotations

import argparse
import importlib
import inspect
import posixpath
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PACKAGES = ("autograd", "optim", "nn")
STAND_INS = ("autograd.numpy", "autograd.scipy")  # each for the package that it is named after

# The pages of docs/, by section. Any other that they link to goes at the end of the last.
SECTIONS = {
    "Start": "installing playground migrating",
    "See": "drawing stepper playback debugging",
    "Differentiate": "transforms numpy loops jit conventions",
    "Train": "networks data training optimizers saving evolution",
    "Fit": "fitting second_order estimators",
    "Reference": "api performance architecture extending",
}


def toctree(names: list[str], *options: str) -> str:
    """Part of the navigation. A hidden one shows in the sidebar alone."""
    return "\n".join(["\n```{toctree}", *options, "", *names, "```\n"])


def linked_files() -> list[str]:
    """The sections' pages and all that they lead to. A reader's own notes are not among them."""
    docs = [f"docs/{name}.md" for names in SECTIONS.values() for name in names.split()]
    found = ["README.md", "notebooks/README.md", *docs, "CONTRIBUTING.md", "CHANGELOG.md"]
    for name in found:  # which grows
        text = (ROOT / name).read_text("utf-8") if name.endswith((".md", ".ipynb")) else ""
        for target in re.findall(r"\]\(([\w./-]+\.(?:md|ipynb|py|sh|toml|yml))[#)]", text):
            path = posixpath.normpath(posixpath.join(name, "..", target))
            if path not in found and (ROOT / path).exists():  # Sphinx reports the others
                found.append(path)
    return found


def navigation(pages: list[str]) -> str:
    sections = {x: [f"docs/{name}" for name in names.split()] for x, names in SECTIONS.items()}
    sections["Start"].append("notebooks/README")
    placed = {"README"}.union(*sections.values())
    sections["Reference"] += [name for name in pages if name not in placed]
    return "".join(toctree(names, ":hidden:", f":caption: {x}") for x, names in sections.items())


def public(module: ModuleType) -> list[str]:
    """What `import *` gives, and the public names that it leaves out."""
    if module.__name__.startswith(STAND_INS):
        return replaced(module)
    own = [n for n, x in vars(module).items() if getattr(x, "__module__", "") == module.__name__]
    names = [*getattr(module, "__all__", own), *getattr(module, "_NOT_STARRED", ())]
    names += ["Classifier", "Regressor"] if module.__name__ == "nn" else []
    return sorted((name for name in names if name[0] != "_"), key=str.lower)


def replaced(module: ModuleType) -> list[str]:
    """The names in which a stand-in differs from NumPy or SciPy, who document the others."""
    theirs = importlib.import_module(module.__name__.removeprefix("autograd."))

    def is_ours(thing: object) -> bool:
        return getattr(inspect.getmodule(thing), "__name__", "").startswith("autograd.")

    names = {*vars(module), *getattr(module, "_OURS", ())} & {*theirs.__all__}
    return sorted(name for name in names if is_ours(getattr(module, name)))


def reference(module: ModuleType, title: str) -> Iterator[tuple[str, str]]:
    """A page for the module and for each inside it. Left alone, autodoc takes an op for data."""
    things = {name: getattr(module, name) for name in public(module)}
    parts = [f"{title}\n{'=' * len(title)}", f".. automodule:: {module.__name__}"]
    for name, thing in things.items():
        if isinstance(thing, type):
            # A public base class has an entry of its own. What a hidden one adds is shown here.
            bases = [c for c in thing.__mro__[1:] if c in things.values() or not is_hidden(c)]
            inherited = ", ".join(base.__name__ for base in bases)
            options = f"   :members:\n   :inherited-members: {inherited}"
            parts.append(f".. autoclass:: {name}\n{options}")
        elif title == "autograd.scipy.stats":  # its distributions are objects
            methods = ", ".join(f"`{x}`" for x in dir(type(thing)) if is_method(thing, x))
            parts.append(f".. data:: {name}\n\n   These take nodes: {methods}.")
        elif title.startswith(STAND_INS) and is_borrowed(thing):
            parts.append(f".. function:: {name}(…)\n\n   As in NumPy, but it can hold nodes.")
        elif callable(thing):
            parts.append(f".. autofunction:: {name}")
    yield title, "\n\n".join(parts) + "\n"
    for name, thing in things.items():
        if inspect.ismodule(thing):
            yield from reference(thing, f"{title}.{name}")


def is_method(thing: object, name: str) -> bool:
    return name[0] != "_" and callable(getattr(thing, name))


def is_borrowed(thing: Any) -> bool:
    """Whether it wraps a function of NumPy's, and so has that one's docstring."""
    return callable(thing) and inspect.unwrap(thing).__module__.startswith("numpy")


def is_hidden(cls: type) -> bool:
    package = cls.__module__.partition(".")[0]
    return package in PACKAGES and cls.__name__ not in public(sys.modules[package])


def gather(source: Path) -> None:
    """Lay the pages out as in the repository, so that a link means the same in both."""

    def add(name: str | Path, text: str) -> None:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        with (source / name).open("a", encoding="utf-8") as file:
            file.write(text)

    shutil.copytree(ROOT / "docs/images", source / "docs/images")
    files = linked_files()
    for name in files:
        text = (ROOT / name).read_text("utf-8")
        if name == "docs/playground.md":
            text = text.replace("\n", '\n\n<a href="../playground/">Open the playground</a>\n', 1)
        if name.endswith((".md", ".ipynb")):
            add(name, text)
        else:
            code = f"`````{Path(name).suffix[1:]}\n{text}`````"
            add(f"{name}.md", f"---\norphan: true\nnosearch: true\n---\n# `{name}`\n\n{code}\n")

    modules = map(importlib.import_module, (*PACKAGES, *STAND_INS))
    pages = dict(page for module in modules for page in reference(module, module.__name__))
    for title, text in pages.items():
        add(f"docs/api/{title}.rst", text)
    add("docs/api.md", toctree([f"api/{title}" for title in pages], ":maxdepth: 1"))
    lessons = sorted(Path(name).stem for name in files if name.endswith(".ipynb"))
    add("notebooks/README.md", toctree(lessons, ":hidden:"))
    add("README.md", navigation([name[:-3] for name in files if name.endswith(".md")]))


def build(folder: Path) -> None:
    """All but the playground."""
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "source")
        gather(source)
        sphinx = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning", "-c", HERE]
        if subprocess.call([*sphinx, "--doctree-dir", Path(scratch, "trees"), source, folder]):
            sys.exit("the manual has the faults above")
    shutil.copy(folder / "README.html", folder / "index.html")


def main() -> None:
    parser = argparse.ArgumentParser(description="Build the manual, a static site.")
    parser.add_argument("folder", type=Path, help="where to put it")
    folder = parser.parse_args().folder
    build(folder)
    subprocess.check_call([sys.executable, ROOT / "playground/build.py", folder / "playground"])
    print(f"To read it: python -m http.server --bind 127.0.0.1 --directory {folder}")


if __name__ == "__main__":
    main()
