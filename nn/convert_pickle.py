"""`python -m nn.convert_pickle old.pkl new.pkl`: a pickle of the release 83a2bab as today's."""

from __future__ import annotations

import argparse
import importlib
import importlib.util
import inspect
import io
import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np

from autograd.base.pickling import PACKAGES, RENAMED, redirect
from optim.first_order.rule import FirstOrder
from optim.numerics.box import Box
from optim.numerics.convergence import Status
from optim.optimizer import Optimizer
from optim.second_order.gauss_newton import Spread
from optim.solvers.layout import laid_out
from optim.solvers.result import Fit, Solution

_RENAMED = {
    "nn.network_signals.Group": "nn.NeuronGroup",
    "optim.result.History": "optim.Trajectory",
    "optim.result.Result": "optim.Minimum",
}
_CONVERGED = "converged: the gradient is zero within the tolerance"
_NOW_FOLDERS = ("nn.plots", "optim.first_order", "optim.solvers")
_STALE = {"objective", "_arguments"}  # of an optimizer: laid out otherwise, or blank from `__new__`


def _loaded(path: Path) -> Any:
    """Each module of ours that the file names in vain is redirected, and it is read again."""
    RENAMED.update(_RENAMED)
    Status._value2member_map_[_CONVERGED] = Status.CONVERGED
    for module in _NOW_FOLDERS:
        redirect(module)
    # joblib reads plain pickles as well as its own.
    reader = importlib.import_module("joblib" if importlib.util.find_spec("joblib") else "pickle")
    while True:
        try:
            with path.open("rb") as file:
                return reader.load(file)
        except ModuleNotFoundError as error:
            if not error.name or error.name.partition(".")[0] not in PACKAGES:
                raise
            redirect(error.name)


def _stand_in(name: str) -> type:
    """A class or function of the user's script, which only has to be written back by its name."""
    if name.startswith("__"):
        raise AttributeError(name)
    setattr(sys.modules["__main__"], name, kind := type(name, (), {"__module__": "__main__"}))
    return kind


class Upgrader(pickle.Pickler):
    """Gives each object the attributes that its class has gained, as it comes by."""

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, Optimizer) and type(thing).__module__.startswith("optim."):
            kind: Any = type(thing)
            # Only a rule keeps its constructor's arguments, for the groups that are added later.
            names = (
                inspect.signature(kind.__init__).parameters if isinstance(thing, FirstOrder) else ()
            )
            settings = {name: getattr(thing, name) for name in names if hasattr(thing, name)}
            new = vars(kind(list(thing.parameters), **settings))
            for name in new.keys() - (vars(thing).keys() - _STALE):
                setattr(thing, name, new[name])
        if isinstance(thing, Solution) and "layout" not in vars(thing):
            thing.layout, thing.box = laid_out(thing.x, Box())
            if isinstance(thing, Fit) and thing.cov is not None:
                thing.dof, thing.spread = np.size(thing.fun) - len(thing.cov), _spread(thing.cov)
        return NotImplemented


def _spread(cov: Any) -> Spread:
    if not np.isfinite(cov).all():
        return Spread.unknown(len(cov))
    errors = np.sqrt(cov.diagonal()) + 1e-150
    values, vectors = np.linalg.eigh(cov / errors / errors[:, None])
    return Spread(errors[:, None] * vectors * np.sqrt(np.maximum(values, 0.0)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m nn.convert_pickle", description=__doc__)
    parser.add_argument("old", type=Path, help="a file of pickle or joblib that you trust")
    parser.add_argument("new", type=Path, help="the pickle to write, which must not exist")
    options = parser.parse_args()
    sys.modules["__main__"] = script = type(sys)("__main__")
    vars(script)["__getattr__"] = _stand_in
    try:
        Upgrader(content := io.BytesIO()).dump(_loaded(options.old))
        with options.new.open("xb") as file:
            file.write(content.getvalue())
    except Exception as error:  # a damaged pickle can raise anything
        parser.error(f"cannot convert {options.old}: {type(error).__name__}: {error}")


if __name__ == "__main__":
    main()
