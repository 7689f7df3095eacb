"""Where NumPy hands over `np.tanh(node)` and `np.sum(node)`, by its two array protocols."""

from __future__ import annotations

import functools
import inspect
import opcode
import sys
from types import FrameType
from typing import Any

import numpy as np

from autograd.base.inputs import holds_nodes
from autograd.base.symbolic import NUMBERS, Numeric, Symbolic, has_derivative
from autograd.interop.arranging import add_at
from autograd.interop.operands import array, cast, on_numbers
from autograd.interop.table import FUNCTIONS, SPECIAL, Function, no_rule, not_real
from autograd.ops import reductions

_REDUCTIONS: dict[tuple[Any, str], Function] = {
    (np.add, "reduce"): np.sum,
    (np.multiply, "reduce"): np.prod,
    (np.maximum, "reduce"): np.max,
    (np.minimum, "reduce"): np.min,
    (np.logical_or, "reduce"): np.any,
    (np.logical_and, "reduce"): np.all,
    (np.logaddexp, "reduce"): reductions.logsumexp,
    (np.add, "accumulate"): np.cumsum,
    (np.multiply, "accumulate"): np.cumprod,
}
# `3.0 * x` calls `x.__rmul__`, but `np.float64(3) * x` calls `np.multiply`. Both go the same way.
_REFLECTED: dict[Any, str] = {
    np.add: "__radd__",
    np.subtract: "__rsub__",
    np.multiply: "__rmul__",
    np.divide: "__rtruediv__",
    np.power: "__rpow__",
}
_INSTEAD_OF_FFT = "To filter, use np.convolve; for a short spectrum, matrices of cosines and sines"
_INSTEAD_OF_SCIPY = {
    **{
        module: f"use autograd.scipy.{module}, whose functions docs/numpy.md lists"
        for module in ("linalg", "signal", "special", "stats")
    },
    "integrate": "use odeint, fixed_quad or the sums of autograd.scipy.integrate",
    "interpolate": "use np.interp",
    "optimize": "take a Newton step from SciPy's answer on nodes, or fit with optim's solvers",
}


def call_ufunc(node: Any, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Numeric:
    is_call = method == "__call__" and not options
    # Not for a traced float, which is of a lower level: `1 / x` raises where `np.divide` gives ∞.
    if is_call and type(inputs[0]) in NUMBERS and ufunc in _REFLECTED and node._level == 0:
        return getattr(type(node), _REFLECTED[ufunc])(node, inputs[0])
    # `brentq` first looks for a NaN in Python. Refused later, its C code loses our error.
    if ufunc is np.isnan and _is_tracked(inputs) and _is_asked_for_a_root_in_c():
        refuse_inside_libraries()
    ours = FUNCTIONS.get(ufunc) or (SPECIAL.get(ufunc.__name__) if _is_scipys(ufunc) else None)
    if ours is not None and is_call:
        return np.bool_(out) if type(out := ours(*inputs)) is bool else out
    if ufunc is np.add and method == "at" and isinstance(inputs[0], Symbolic):
        return add_at(*inputs)
    if "out" in options or method == "at":
        if _is_tracked(inputs) or holds_nodes(options.get("out", inputs[0])):
            raise TypeError(
                f"np.{ufunc.__name__} cannot store a node in a NumPy array, as `array += node` "
                "would. To keep the gradient, write `array = array + node`, or make the array "
                "with autograd.numpy.zeros. To drop it, use node.data."
            )
    elif (ufunc, method) in _REDUCTIONS:
        return _REDUCTIONS[ufunc, method](*inputs, **{"axis": 0} | options)
    elif ours is not None and method == "outer" and not options:
        x, y = map(array, inputs)
        return ours(np.reshape(x, x.shape + (1,) * y.ndim), y)
    elif ours is not None and method == "__call__" and _names_a_float(options):
        return ours(*(cast(x, options["dtype"]) for x in inputs))
    name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
    owner = "SciPy's" if _is_scipys(ufunc) else "NumPy's" if _is_numpys(ufunc) else "the ufunc"
    refusal = no_rule(f"{owner} {name}{_with(options)}")
    return _on_constants(getattr(ufunc, method), inputs, options, refusal)


def call_function(node: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Numeric:
    ours, unknown = FUNCTIONS.get(function), []
    # `fsolve` first tries its function in Python. Refused later, its C code prints a traceback.
    if function is np.atleast_1d and _is_tracked(args) and "optimize" in (_called_in_scipy() or ()):
        refuse_inside_libraries()
    if ours is not None:
        if len(args) < 3 and not kwargs and len(args) <= len(_parameters(ours)[0]):
            return ours(*args)
        if not (unknown := _unsupported(ours, args, kwargs)):
            return ours(*args, **kwargs)
    if function.__module__ == "numpy.fft":
        refusal = not_real(f"np.fft.{function.__name__}", _INSTEAD_OF_FFT)
    else:
        refusal = no_rule(f"NumPy's {function.__name__}{_with(unknown)}")
    return _on_constants(function, args, kwargs, refusal)


def asker() -> Any:
    """The frame outside NumPy and us that is asking a node for numbers."""
    frame: Any = sys._getframe(1)
    while frame and _package(frame) in ("autograd", "numpy"):
        frame = frame.f_back
    return frame


def is_asked_by_a_library() -> bool:
    """Whether one of the usual libraries asks, none of which can use an array of nodes."""
    return (frame := asker()) and _package(frame) in ("matplotlib", "sklearn", "PIL", "scipy")


def is_calling(frame: FrameType, *names: str) -> bool:
    """Whether this frame is in a call, and has one of these names in its code or as its package.

    Compiled functions such as `shuffle` have no frame of their own, so this is all that shows.
    """
    code = frame.f_code
    is_call = "CALL" in opcode.opname[code.co_code[frame.f_lasti]]
    return is_call and not set(names).isdisjoint([*code.co_names, _package(frame)])


def _called_in_scipy() -> tuple[str, str] | None:
    """The module and the name of the function of SciPy's that is asking a node for numbers."""
    frame = asker()
    calls: list[tuple[str, str]] = []  # the user's own call first
    while frame and _package(frame) == "scipy":
        module, name = frame.f_globals["__name__"], frame.f_code.co_name
        if name == "wrapper" and (wrapped := frame.f_locals.get("f")):
            module, name = wrapped.__module__, wrapped.__name__
        calls.insert(0, (module.partition(".")[2].partition(".")[0], name))
        frame = frame.f_back
    return min(calls, key=lambda call: [x.startswith("_") for x in call], default=None)


def _is_asked_for_a_root_in_c() -> bool:
    """Whether a root finder's wrapper of f asks. `toms748` is all Python, and takes nodes."""
    if not (frame := asker()) or _package(frame) != "scipy":
        return False
    return frame.f_back.f_code.co_name in ("bisect", "brenth", "brentq", "ridder")


def refuse_inside_libraries() -> None:
    """Matplotlib and SciPy turn nodes into arrays. If one of them asks, say what to do instead."""
    if (frame := asker()) and _package(frame) == "matplotlib":
        raise TypeError(
            "Matplotlib needs plain numbers, and these are tracked nodes. Plot x.data, or for a "
            "list [x.item() for x in xs]. In a training loop, write losses.append(loss.item())."
        )
    if (call := _called_in_scipy()) is None:
        return
    module, name = call
    if module in ("fft", "fftpack"):
        raise not_real(f"scipy.{module}.{name}", _INSTEAD_OF_FFT)
    raise TypeError(
        f"scipy.{module}'s {name} turns nodes into plain numbers, which would cut the gradient. "
        f"To keep it, {_INSTEAD_OF_SCIPY.get(module, 'give it a rule with autograd.primitive')}. "
        "To drop it, pass x.data."
    )


def _package(frame: Any) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _on_constants(function: Function, args: Any, kwargs: Any, refusal: TypeError) -> Any:
    """Where there is no gradient to lose, NumPy can do it by itself."""
    if _is_tracked([*args, *kwargs.values()]):
        raise refusal
    return on_numbers(function, *args, **kwargs)


def _is_tracked(x: Any) -> bool:
    if isinstance(x, list | tuple):
        return any(map(_is_tracked, x))
    return has_derivative(x)


def _is_numpys(ufunc: Any) -> bool:
    return vars(np).get(ufunc.__name__) is ufunc


def _is_scipys(ufunc: Any) -> bool:
    """Anyone can give a ufunc any name, so the name alone proves nothing."""
    return getattr(sys.modules.get("scipy.special._ufuncs"), ufunc.__name__, None) is ufunc


def _names_a_float(options: dict[str, Any]) -> bool:
    return list(options) == ["dtype"] and np.dtype(options["dtype"]).kind == "f"


@functools.cache
def _parameters(ours: Function) -> tuple[list[str], list[str] | None]:
    """The names by position, and those by keyword, or None if any will do."""
    every = inspect.signature(ours).parameters.values()
    by_position = [p.name for p in every if p.kind < p.VAR_POSITIONAL]
    by_position += ["*"] * 64 * any(p.kind == p.VAR_POSITIONAL for p in every)
    is_open = any(p.kind == p.VAR_KEYWORD for p in every)
    return by_position, None if is_open else [p.name for p in every]


def _unsupported(ours: Function, args: Any, kwargs: dict[str, Any]) -> list[str]:
    by_position, by_keyword = _parameters(ours)
    if len(args) > len(by_position) and "*" not in by_position:
        return [f"{len(args)} arguments"]
    if (dict(zip(by_position, args, strict=False)) | kwargs).get("out") is not None:
        return ["out"]
    return [name for name in kwargs if by_keyword is not None and name not in by_keyword]


def _with(options: Any) -> str:
    return f" with {', '.join(options)}" if options else ""
