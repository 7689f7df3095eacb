"""Build the manual as a static site, with the course and the playground: `make site`."""

from __future__ import annotations

import argparse
import importlib
import inspect
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PAGES = ("*.md", "docs/*.md", "notebooks/*.md", "notebooks/*.ipynb")
PACKAGES = ("autograd", "optim", "nn")

# The pages of docs/, by section. One that is not named here goes at the end of the last.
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


def navigation() -> str:
    pages = {path.stem for path in ROOT.glob("docs/*.md")}
    sections = {}
    for caption, names in SECTIONS.items():
        sections[caption] = [f"docs/{name}" for name in names.split() if name in pages]
        pages -= set(names.split())
    sections["Start"].append("notebooks/README")
    sections["Reference"] += [f"docs/{name}" for name in sorted(pages)]
    sections["Reference"] += ["CONTRIBUTING", "CHANGELOG"]
    return "".join(toctree(names, ":hidden:", f":caption: {x}") for x, names in sections.items())


def public(module: ModuleType) -> list[str]:
    """What `import *` gives, and the public names that it leaves out."""
    own = [n for n, x in vars(module).items() if getattr(x, "__module__", "") == module.__name__]
    names = [*getattr(module, "__all__", own), *getattr(module, "_NOT_STARRED", ())]
    names += ["Classifier", "Regressor"] if module.__name__ == "nn" else []
    return sorted((name for name in names if name[0] != "_"), key=str.lower)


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
        elif callable(thing):
            parts.append(f".. autofunction:: {name}")
    yield title, "\n\n".join(parts) + "\n"
    for name, thing in things.items():
        if inspect.ismodule(thing):
            yield from reference(thing, f"{title}.{name}")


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
    linked = set()
    for page in (path for pattern in PAGES for path in ROOT.glob(pattern)):
        text = page.read_text("utf-8")
        if page.name == "playground.md":
            text = text.replace("\n", '\n\n<a href="../playground/">Open the playground</a>\n', 1)
        add(page.relative_to(ROOT), text)
        targets = re.findall(r"\]\(([\w./-]+\.(?:py|sh|toml|yml))\)", text)
        linked |= {(page.parent / target).resolve() for target in targets}
    for path in filter(Path.exists, linked):  # Sphinx reports the others
        name = path.relative_to(ROOT).as_posix()
        code = f"`````{path.suffix[1:]}\n{path.read_text('utf-8')}`````"
        add(f"{name}.md", f"---\norphan: true\nnosearch: true\n---\n# `{name}`\n\n{code}\n")

    pages = dict(p for name in PACKAGES for p in reference(importlib.import_module(name), name))
    for title, text in pages.items():
        add(f"docs/api/{title}.rst", text)
    add("docs/api.md", toctree([f"api/{title}" for title in pages], ":maxdepth: 1"))
    lessons = sorted(path.stem for path in ROOT.glob("notebooks/*.ipynb"))
    add("notebooks/README.md", toctree(lessons, ":hidden:"))
    add("README.md", navigation())


def main() -> None:
    parser = argparse.ArgumentParser(description="Build the manual, a static site.")
    parser.add_argument("folder", type=Path, help="where to put it")
    folder = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "source")
        gather(source)
        sphinx = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning", "-c", HERE]
        if subprocess.call([*sphinx, "--doctree-dir", Path(scratch, "trees"), source, folder]):
            sys.exit("the manual has the faults above")
    shutil.copy(folder / "README.html", folder / "index.html")
    subprocess.check_call([sys.executable, ROOT / "playground/build.py", folder / "playground"])
    print(f"To read it: python -m http.server --bind 127.0.0.1 --directory {folder}")


if __name__ == "__main__":
    main()
