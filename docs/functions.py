"""Write the lists in numpy.md from the tables that NumPy's and SciPy's calls are looked up in."""

from __future__ import annotations

import importlib
import inspect
import re
from pathlib import Path
from typing import Any

import numpy as np

from autograd.interop.table import FUNCTIONS, SPECIAL
from autograd.numpy import creation
from autograd.scipy import stats
from autograd.scipy.stats.family import Family

# By the module that implements a function. NumPy's ufuncs come first, wherever they are.
FAMILIES = {
    "entrywise": "Entry by entry",
    "arranging": "Shapes, joining, picking",
    "filling": "Arrays to fill",
    "statistics": "Sums and spreads",
    "ordering": "Sorting and searching",
    "contractions": "Products",
    "sampled": "Sampled curves",
    "linalg": "Linear algebra",
}


def row(title: str, names: Any) -> str:
    return f"| {title} | `{' '.join(sorted(set(names)))}` |"


def spelled(function: Any) -> str:
    name = function.__name__
    places = [(np, ""), (np.linalg, "linalg."), (np.lib.stride_tricks, "lib.stride_tricks.")]
    return next(prefix + name for home, prefix in places if getattr(home, name, None) is function)


def numpy_rows() -> list[str]:
    ufuncs = [f for f in FUNCTIONS if isinstance(f, np.ufunc)]
    families: dict[str, list[str]] = {name: [] for name in FAMILIES}
    for theirs, ours in FUNCTIONS.items():
        if theirs not in ufuncs:
            families[ours.__module__.rpartition(".")[2]].append(spelled(theirs))
    made = [name for name, f in vars(creation).items() if name in np.__all__ and callable(f)]
    return [
        row("Ufuncs", map(spelled, ufuncs)),
        *(row(FAMILIES[name], names) for name, names in families.items()),
        row("Only in `autograd.numpy`", [n for n in made if getattr(np, n) not in FUNCTIONS]),
    ]


def scipy_rows() -> list[str]:
    rows = [row("`scipy.special` itself", [name.lstrip("_") for name in SPECIAL] + ["digamma"])]
    for name in ("special", "linalg", "integrate", "signal"):
        ours, theirs = (importlib.import_module(f"{p}.{name}") for p in ("autograd.scipy", "scipy"))
        names = [
            n
            for n, f in vars(ours).items()
            if inspect.isfunction(f) and n in theirs.__all__ and f is not getattr(theirs, n)
        ]
        rows.append(row(f"`autograd.scipy.{name}`", names))
    by_methods: dict[str, list[str]] = {}
    for name, family in vars(stats).items():
        if isinstance(family, Family) and name[0] != "_":
            methods = inspect.getmembers(type(family), inspect.isfunction)
            by_methods.setdefault(" ".join(m for m, _ in methods if m[0] != "_"), []).append(name)
    for methods, names in by_methods.items():
        rows.append(f"| `autograd.scipy.stats` | `{' '.join(names)}`, with `{methods}` |")
    return rows


def numpy_page() -> str:
    """The page as it is, with the bodies of its two tables of functions written anew."""
    text = (Path(__file__).parent / "numpy.md").read_text("utf-8")
    for head, rows in [("Kind", numpy_rows()), ("Module", scipy_rows())]:
        table = rf"(\| {head} \| Functions \|\n\|---\|---\|\n)(\|.*\n)*"
        text = re.sub(table, lambda found, rows=rows: found[1] + "\n".join(rows) + "\n", text)
    return text
