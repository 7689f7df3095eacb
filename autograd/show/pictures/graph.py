"""The graph behind some results, with what a picture needs to know about it."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from autograd.base.primitive import Numeric
from autograd.base.symbolic import zeros_like
from autograd.graph.backward import youngest_first
from autograd.graph.node import Node
from autograd.graph.passes import gradients, shares_of, with_constants
from autograd.graph.recording import part
from autograd.graph.zeros.masks import Selected
from autograd.ops.elementwise import identity
from autograd.show.formulas.formula import Formula
from autograd.show.pictures import names
from autograd.show.pictures.loops import group_turns
from autograd.show.pictures.modules import find_homes

Watch = Callable[[Node, Numeric, dict[int, Numeric]], None]  # a node, its gradient, its shares


class NamedGraph:
    """Nodes in the order they were made, their modules, their names and their recorded values."""

    def __init__(self, roots: Sequence[Node], kept: Iterable[Any] = ()) -> None:
        self.roots = dict.fromkeys(roots)  # not a list, where `in` would compare the numbers
        self.root = roots[0]
        self.order, self.leaves = youngest_first(self.roots)
        self.leaves.sort(key=lambda leaf: leaf._serial)
        self.inner = self.order[::-1]
        self.nodes = self.leaves + self.inner
        self.parts: dict[Node, dict[int, Node]] = {}  # the results of each op that has several
        for node in self.inner:
            if node.op is part:
                self.parts.setdefault(node.sources[0], {})[node.params["place"]] = node
        self.homes, self.groups = find_homes(self.inner)

        variables = names.caller_variables(self.root)
        self.parameters = names.name_modules(self.groups, variables, set(self.leaves))
        self.loop = group_turns(self.inner, self.homes)
        known = names.variable_names(variables) | self.parameters
        self.names = {node: known[node] for node in self.nodes if node in known}
        for node in self.nodes:
            # A module labels its own parameters "w0" or "bias"; their path says that and more.
            path = self.parameters.get(node, "").replace(".", "")
            label = str(node.label or "")
            if label and (path == label or not path.endswith(label)):
                self.names[node] = label
        paths = {x: path for x, path in self.parameters.items() if self.names[x] == path}
        weights = {x: path for x, path in paths.items() if not np.ndim(x._current)}
        others = {self.names[x] for x in self.names.keys() - weights}
        self.names = names.distinct(self.names | names.weight_names(weights, others))
        # Ops of one input that get no box and no step. Here, copies that nobody has named.
        copies = {x for x in self.inner if x.op is identity and x.sources[0] is not None}
        self.inlined = copies.difference(self.names, self.roots, kept)
        self._taken = set(self.names.values())
        self._taken |= {re.sub(r"[][]", "", x) for x in self._taken}  # TeX sets x[1] as it does x1
        self._made_up: dict[Any, str] = {}
        self._arrays = {name: x for name, x in variables.items() if type(x) is np.ndarray}

        # A leaf may have been given new data since. The graph stands for what its ops saw.
        self._seen: dict[Node | None, Any] = {}
        for node in self.inner:
            self._seen.update(zip(node.sources, node.values, strict=True))

    def value(self, node: Node) -> Any:
        return self._seen.get(node, node._current) if node.op is None else node.out

    def kind(self, node: Node) -> str:
        if node in self.roots:
            return "output"
        if node.op is not None:
            return "op"
        if node in self.parameters:
            return "parameter"
        return "input" if node.requires_grad else "constant"

    def name(self, node: Node) -> str:
        """The node's name. One that has none is numbered when it is first asked for."""
        if node in self.names:
            return self.names[node]
        if node in self.inlined:
            return self.name(node.sources[0])
        if node is self.root and len(self.roots) == 1 and "out" not in self._taken:
            return "out"
        return self._make_up(node, "v" if node.op else "x" if node.requires_grad else "c")

    def constant_name(self, node: Any, position: int) -> str:
        """The name of a constant array that an op reads. A composite row may have a word for it."""
        array, op = node.values[position], node.op
        words = list(op.__signature__.parameters) if op.composite and not op.variadic else []
        word = "".join(words[position : position + 1])
        return self.variable_holding(array) or self._make_up(id(array), word if word[1:] else "c")

    def variable_holding(self, array: Any) -> str | None:
        """The caller's variable for an array. The graph holds a copy, so this goes by content."""
        same = (name for name, x in self._arrays.items() if np.array_equal(x, array))
        return next((name for name in same if name not in self._taken), None)

    def spare_letters(self, letters: str = "abcdkmnpqrstuz") -> Iterator[str]:
        """Those of the letters that name nothing in the graph."""
        return (x for x in letters if x not in self._taken and x not in self._arrays)

    def free_letter(self, letters: str) -> str:
        """The first spare one of these, or else a numbered one."""
        return next(self.spare_letters(letters), None) or self._make_up(letters, letters[0])

    def _make_up(self, key: Any, letter: str) -> str:
        if key not in self._made_up:
            alone = [letter] if letter[1:] and letter not in self._arrays else []
            numbered = itertools.chain(alone, (f"{letter}{n}" for n in itertools.count(1)))
            self._made_up[key] = next(name for name in numbered if name not in self._taken)
            self._taken.add(self._made_up[key])
        return self._made_up[key]

    def behind(self, node: Any) -> Any:
        """The node itself, or the input that an inlined op hands on."""
        return self.behind(node.sources[0]) if node in self.inlined else node

    def definition(self, node: Node) -> Formula:
        """The node's op applied to the names of its inputs."""
        args = [
            Formula(x, self.name(source))
            if source is not None
            else Formula(x, self.constant_name(node, position) if np.ndim(x) else None)
            for position, (source, x) in enumerate(zip(node.sources, node.values, strict=True))
        ]
        return Formula(node.out, None, node.op, args, node.params)

    def symbol(self, node: Node) -> Any:
        """The node by its name. An op with several results has a tuple of symbols."""
        if not has_parts(node):
            return Formula(self.value(node), self.name(node))
        parts, name = self.parts[node], self.name(node)
        return tuple(
            self.symbol(parts[place]) if place in parts else Formula(x, f"{name}[{place}]")
            for place, x in enumerate(node.out)
        )

    def gradients(self, seed: Any = None, watch: Watch | None = None) -> dict[Node, Numeric]:
        """∂root/∂node from a real backward pass, which is stored nowhere."""
        root = self.root
        step = with_constants([root], watch)
        grads = gradients({root: root.seed(seed)}, self.order, self.leaves, step)
        return {
            node: zeros_like(node) if grads[node] is None else grads[node]
            for node in self.nodes
            if node.requires_grad and not has_parts(node)
        }


def sent(node: Node, g: Numeric = None) -> dict[int, Selected]:
    """What the node sends back for `g`. The default, 1, gives a scalar op's local derivatives."""
    if g is None:
        g = np.ones(np.shape(node._current))
    if type(g) is not Selected:
        g = Selected(node.seed(g))
    if node.op is part:  # on through the op that made it
        node, g = node.sources[0], shares_of(node, g)[0]
    return shares_of(node, g)


def plain(g: Numeric) -> Numeric:
    """A derivative without its mask, and of its own: the engine shares arrays freely."""
    value = g.value if type(g) is Selected else g
    return float(value) if isinstance(value, float) else np.array(value)


def has_parts(node: Node) -> bool:
    """Whether this is an op with several results. It has no number, and each result is a node."""
    return node.op is not None and type(node.out) is tuple


def is_scalar_edge(node: Node, position: int) -> bool:
    """Whether the local derivative along this edge is a single number."""
    return np.ndim(node._current) == 0 and np.ndim(node.values[position]) == 0


def as_node(x: Any, function: str) -> Node:
    if isinstance(x, Node):
        return x
    remedy = "Plain numbers have no graph: compute from Value(2.0) in place of 2.0"
    if isinstance(x, list | tuple) and any(isinstance(item, Node) for item in x):
        remedy = "Make one node of them, with sum(...) or autograd.stack(...)"
    elif hasattr(x, "grad_fn"):
        remedy = "That is PyTorch's, whose graph we cannot read: compute from autograd.Tensor"
    elif hasattr(x, "grad") and hasattr(x, "data"):
        remedy = "That is another engine's: compute from autograd.Value, or see check_engine"
    elif callable(x):
        remedy = f"A model or a function has a graph once it is called: {function}(model(x))"
        remedy += ", or see model.diagram()" if hasattr(x, "diagram") else ""
    raise TypeError(f"{function} needs a Value or a Tensor, but got {type(x).__name__}. {remedy}")
