"""A fitted regressor as Python source that needs only NumPy."""

from __future__ import annotations

import keyword
import pprint
import textwrap
from typing import Any

import numpy as np

_TEMPLATE = '''\
def {name}(x):
    """The fitted value for each row of x, in the units of the training data."""
    import numpy as np

    inf = np.inf  # the scale of an input that never varied, and the knee of a linear axis
{constants}

    if columns and hasattr(x, "columns") and (given := list(map(str, x.columns))) != columns:
        x = x[[dict(zip(given, x.columns))[column] for column in columns]]
    if np.ma.is_masked(x) or np.asarray(x).dtype.kind in "Mm":
        raise TypeError("expected plain numbers, not dates, times or masked entries")
    x = np.asarray(x, dtype=float)
    if x.ndim < 2 and len(x_mean) == 1:
        x = x[..., None]
    if x.shape[-1:] != (len(x_mean),):
        raise ValueError(f"expected rows of {{len(x_mean)}} inputs, but got shape {{x.shape}}")

    x = (x - x_mean) / x_scale

    def output(layers):
        h = x
        for weight, bias in layers[:-1]:
            h = np.tanh(h @ np.transpose(weight) + bias)
        (weight,), (bias,) = layers[-1]
        return h @ weight + bias

    y = np.stack([sum(map(output, group)) / len(group) for group in networks], axis=-1)
    for target, (share, scales, centres, heights) in enumerate(processes):
        z, centres = x * scales, np.array(centres)
        squares = np.sum(z * z, axis=-1, keepdims=True) + np.sum(centres * centres, axis=1)
        y[..., target] += share * (np.exp(z @ centres.T - squares / 2) @ heights - y[..., target])
    y = y * y_scale + y_mean
    for target, knee in enumerate(y_knee):
        if knee < inf:
            y[..., target] = knee * np.sinh(y[..., target] / knee)
    return y[..., 0] if len(networks) == 1 else y
'''


def numpy_source(regressor: Any, name: str) -> str:
    """One function with every number written out in full."""
    if not name.isidentifier() or keyword.iskeyword(name):
        raise ValueError(f"name must be a valid name for a Python function, but got {name!r}")
    constants = {
        key: getattr(regressor, f"{key}_").tolist()
        for key in ("x_mean", "x_scale", "y_mean", "y_scale", "y_knee")
    }
    constants["networks"] = [
        [
            [(layer.weight.data.tolist(), layer.bias.data.tolist()) for layer in net[::2]]
            for net in group
        ]
        for group in regressor.networks_
    ]
    constants["processes"] = [
        (share, process.scales.tolist(), process.centres.tolist(), process.heights.tolist())
        for share, process in zip(
            np.ravel(regressor.process_share_).tolist(), regressor.processes_, strict=False
        )
    ]
    constants["columns"] = list(
        map(str, getattr(regressor, "feature_names_in_", regressor.columns_))
    )
    lines = [f"{key} = {pprint.pformat(v, width=96, compact=True)}" for key, v in constants.items()]
    return _TEMPLATE.format(name=name, constants=textwrap.indent("\n".join(lines), "    "))
