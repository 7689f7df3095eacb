"""`check_backward`: make a student's layer an op, and hand that to `gradcheck`."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from autograd.diagnose.gradcheck import Checked, GradcheckError, gradcheck
from autograd.diagnose.message import pattern_text, raised
from autograd.graph.tensor import Tensor
from autograd.transforms.arguments import named_leaves
from autograd.transforms.custom import primitive

Half = Callable[..., Any]  # of a layer


class StudentsLayer:
    """A forward and a backward function, as functions of the float arguments alone."""

    def __init__(self, forward: Half, backward: Half, args: Sequence[Any]) -> None:
        self.forward, self.backward, self.args = forward, backward, args
        self.name = getattr(forward, "__name__", "forward").replace("<lambda>", "forward")
        self.places = [i for i, x in enumerate(args) if np.asarray(x).dtype.kind == "f"]
        self.names = [name for name, _ in named_leaves(forward, [0] * len(args))]

    def run(self, *floats: Any) -> Any:
        """The result, and what `backward` gets after g. Each call has copies of its own."""
        given = dict(zip(self.places, floats, strict=True))
        args = [np.array(given[i])[()] if i in given else x for i, x in enumerate(self.args)]
        result = self.forward(*copy.deepcopy(args))
        return result if type(result) is tuple else (result, *copy.deepcopy(args))

    def rule(self, i: int, turned: bool, g: Any, out: Any, *floats: Any) -> Any:
        """The student's gradient for argument i, or its transpose."""
        out, *cache = self.run(*floats)
        grads = self.backward(np.array(g, float)[()], *cache)
        grads = grads if isinstance(grads, tuple | list) else [grads]
        # There may also be one for every argument, with None for the labels.
        order = self.places if len(grads) == len(floats) else range(len(self.args))
        if len(grads) != len(order) or (grad := grads[order.index(i)]) is None:
            raise TypeError("backward must return one gradient for each float that forward takes")
        if np.float32 in (np.asarray(out).dtype, np.asarray(grad).dtype):
            self.op.epsilon = np.finfo(np.float32).eps
        grad, shape = np.array(grad, float).T if turned else grad, np.shape(self.args[i])
        if np.shape(grad) != shape:
            raise self.error(i, f"It has shape {np.shape(grad)}, not {shape}", "wrong shape")
        return grad

    def check(self, places: Sequence[int], turned: bool = False) -> Checked | GradcheckError:
        rules = (partial(self.rule, i, turned) for i in self.places)
        self.op: Any = primitive(self.name, lambda *floats: self.run(*floats)[0], *rules)
        leaves = [Tensor(self.args[i], self.names[i], i in places) for i in self.places]
        try:
            return gradcheck(lambda: self.op(*leaves))
        except Exception as error:
            return error if type(error) is GradcheckError else self.error(None, raised(error))

    def error(self, i: int | None, text: str, pattern: str | None = None) -> GradcheckError:
        name = None if i is None else self.names[i]
        part = f"The gradient of {name} is wrong" if name else f"The check of '{self.name}' fails"
        error = GradcheckError(f"{part}{pattern_text(pattern)}.\n{text}".strip())
        error.op, error.input, error.pattern = self.name, name, pattern
        return error


def check_backward(forward: Half, backward: Half, *args: Any) -> Checked:
    """Check a layer's backward pass, written on plain arrays; a wrong one raises `GradcheckError`.

    If `forward(*args)` returns `out, cache`, the rule is `backward(g, cache)`. If it returns `out`,
    the rule is `backward(g, *args)`. That returns one gradient for each float argument, in its
    shape: nothing is summed or reshaped for you. Both get copies, and may write to them.

    >>> x, W = np.arange(6.0).reshape(2, 3), np.arange(12.0).reshape(3, 4)
    >>> check_backward(lambda x, W: x @ W, lambda g, x, W: (g @ W.T, x.T @ g), x, W)
    gradcheck passed to order 1: 18 entries of x, W
    """
    __tracebackhide__ = True  # pytest shows the caller's line, and not this function
    layer = StudentsLayer(forward, backward, args)
    if not layer.places:
        raise ValueError("there is nothing to check: pass floats or float arrays after backward")
    if isinstance(outcome := layer.check(layer.places), Checked):
        return outcome
    i = layer.names.index(outcome.input) if outcome.input in layer.names else None
    if i is not None and isinstance(layer.check([i], turned=True), Checked):
        raise layer.error(i, "", "transposed")
    if numbers := str(outcome).partition("In the whole function, ")[2].splitlines()[:3]:
        outcome.args = layer.error(i, "\n".join(numbers), outcome.pattern).args  # a layer's words
    raise outcome
