"""`Module`: a function with parameters, and the base of every layer and network."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from autograd.base.foreign import refusing_foreign_names
from autograd.base.inputs import as_array
from autograd.base.mode import changed_mode, current_mode
from autograd.base.pickling import Attributes
from autograd.base.primitive import shape_of
from autograd.base.tree import tree_map
from autograd.graph.calls import note_call
from autograd.graph.node import Node, next_serial
from autograd.graph.state import assign, data_of
from autograd.graph.tensor import Tensor
from nn.data.columns import Columns, in_order
from nn.layers import members
from optim.checks import precision
from optim.optimizer import clear_gradients

T = TypeVar("T")
# The classes that `nn.load` rebuilds from their `config()`. A file can name no other.
BUILT_IN: dict[str, type[Module]] = {}


@refusing_foreign_names
class Module:
    """Set nodes and other modules as attributes, write `forward`, and call the object.

    Every leaf node among the attributes is a parameter, also inside lists, tuples and dicts.

    >>> class Scale(Module):
    ...     def __init__(self):
    ...         self.factor = Tensor([2.0, 3.0])
    ...     def forward(self, x):
    ...         return x * self.factor
    >>> Scale()([1.0, 1.0])
    Tensor([2., 3.])
    >>> Scale().state_dict()
    {'factor': array([2., 3.])}
    """

    training = True
    _buffer_names: tuple[str, ...] = ()
    _columns: Columns = ()  # of the DataFrame that it was fitted to
    _config_names: tuple[str, ...] = ()  # the positional arguments of a built-in class
    _frozen = False
    _shows_children = True  # in its `repr`
    _stays_float64 = False
    _incidental: tuple[str, ...] = ()  # settings in `config` that a trained function does not read
    _listed: tuple[str, ...] = ()  # the containers in which `__init__` left parameters
    _set_in_forward: Mapping[str, bool] = {}  # such attributes, and is it an activation?

    def __init_subclass__(cls, built_in: bool = True, **kwargs: Any) -> None:
        """List our layers. A user's `__init__` gets a check, as `0.1 * Tensor(...)` is no leaf."""
        super().__init_subclass__(**kwargs)
        if built_in and cls.__module__.startswith(("nn.layers.", "nn.topology.")):
            BUILT_IN[cls.__name__] = cls
            if code := getattr(cls.__init__, "__code__", None):
                cls._config_names = code.co_varnames[1 : code.co_argcount]
        elif "__init__" in vars(cls) and not cls.__module__.startswith("nn."):
            cls.__init__ = members.checked(cls.__init__)  # type: ignore[method-assign]

    def __setattr__(self, name: str, value: Any) -> None:
        old = self.__dict__.get(name)
        if value is not old and (isinstance(old, Node) or members.may_hold_nodes(value)):
            value = members.admitted(self, name, old, value)
        object.__setattr__(self, name, value)

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the numbers of what `forward` kept, without their graph."""
        state = {
            name: tree_map(members.without_graph, item)
            if any(node.op for node in members.nodes_in(item))
            else item
            for name, item in vars(self).items()
        }
        return Attributes(state)  # for the functions that a user's own class holds

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for name in state.keys() - {*self._buffer_names, *self._set_in_forward}:
            members.mark_parameters(state[name])

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the output."""
        raise NotImplementedError(f"{type(self).__name__} needs a method forward(self, x)")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if current_mode().updating:  # in here, `total += ...` starts a sum and updates no weight
            with changed_mode(updating=False):
                return Module.__call__(self, *args, **kwargs)
        start = next_serial()
        if self._columns and args:
            args = (in_order(args[0], self._columns), *args[1:])
        # Unpacking takes as long as a small layer, so the usual call goes without.
        out = self.forward(*args, **kwargs) if kwargs or len(args) != 1 else self.forward(args[0])
        note_call(self, start, out)
        if self._listed:  # a list cannot refuse `self.weights[0] *= mask` by itself
            for name in self._listed:
                members.refuse_results(self, name, getattr(self, name, None))
        return out

    def register_buffer(self, name: str, data: Any) -> None:
        """Add an attribute that is saved with the parameters but not trained."""
        numbers = data_of(data) if isinstance(data, Node) else data
        vars(self)[name] = Tensor(numbers, label=name, requires_grad=False)
        self._buffer_names = tuple(dict.fromkeys((*self._buffer_names, name)))

    def _input_columns(self) -> Columns:
        """The names of the columns that it takes, if it has been told."""
        return self._columns

    def _members(self) -> Iterable[tuple[str, Any]]:
        """The named things in which to look for parameters and modules."""
        return self.__dict__.items()

    def _contents(self) -> list[tuple[str, Module | Node, bool]]:
        """Every module and leaf from here down, under each of its names; and is it a buffer?"""
        found: list[tuple[str, Module | Node, bool]] = []
        _collect(self, "", "parameter", (), found)
        return found

    def named_modules(self) -> list[tuple[str, Module]]:
        """This module, named "", and all those inside it, each once."""
        return _once((name, item) for name, item, _ in self._contents() if isinstance(item, Module))

    def named_children(self) -> list[tuple[str, Module]]:
        """The modules directly inside this one."""
        children: list[tuple[str, Module]] = []
        for name, item, _ in self._contents()[1:]:
            is_deeper = children and name.startswith(children[-1][0] + ".")
            if isinstance(item, Module) and not is_deeper:
                children.append((name, item))
        return children

    def named_parameters(self) -> list[tuple[str, Node]]:
        """The parameters with dotted names such as "0.weight". A shared one is listed once."""
        return self._leaves(buffers=False)

    def named_buffers(self) -> list[tuple[str, Node]]:
        """The buffers, such as running statistics, with their dotted names."""
        return self._leaves(buffers=True)

    def _leaves(self, buffers: bool) -> list[tuple[str, Node]]:
        return _once(
            (name, item)
            for name, item, is_buffer in self._contents()
            if isinstance(item, Node) and is_buffer == buffers
        )

    def modules(self) -> list[Module]:
        """This module and all those inside it."""
        return [module for _, module in self.named_modules()]

    def children(self) -> list[Module]:
        """The modules directly inside this one."""
        return [module for _, module in self.named_children()]

    def parameters(self) -> list[Node]:
        """Every parameter once, frozen ones too."""
        return [node for _, node in self.named_parameters()]

    def buffers(self) -> list[Node]:
        """Every buffer once."""
        return [node for _, node in self.named_buffers()]

    def num_parameters(self, trainable: bool = False) -> int:
        """How many numbers the parameters hold: all of them, or those that are not frozen."""
        return sum(
            np.size(p._current) for p in self.parameters() if p.requires_grad or not trainable
        )

    @property
    def dtype(self) -> np.dtype[Any]:
        """The precision of the parameters: float32 if they all are, and float64 otherwise."""
        kinds = {np.result_type(p._current) for p in self.parameters()}
        return kinds.pop() if len(kinds) == 1 else np.dtype(np.float64)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clear the gradient of every parameter."""
        clear_gradients(self.parameters(), set_to_none)

    def apply(self, function: Callable[[Module], Any]) -> Self:
        """Call `function` on every module in this one, children before their parents."""
        for child in self.children():
            child.apply(function)
        function(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Switch dropout and batch statistics on, here and in every module inside."""
        for module in self.modules():
            module.training = bool(mode)
        return self

    def eval(self) -> Self:
        """Switch to prediction: no dropout, and running statistics in place of the batch's."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set whether the parameters get gradients, and so whether optimizers move them."""
        for parameter in self.parameters():
            parameter.requires_grad = bool(requires_grad)
            if not requires_grad:
                parameter.grad = None  # or an optimizer would go on applying the last one
        for module in self.modules():
            module._frozen = not requires_grad
        return self

    def freeze(self) -> Self:
        """Keep it as it is: optimizers skip its parameters, and `fit` runs it in `eval()` mode."""
        return self.requires_grad_(False)

    def unfreeze(self) -> Self:
        """Let the parameters train again."""
        return self.requires_grad_(True)

    def astype(self, dtype: Any) -> Self:
        """Convert the parameters and buffers, in place, to "float32" or "float64"."""
        exact = {node for m in self.modules() if m._stays_float64 for node in m.buffers()}
        dtype, nodes = precision(dtype), self.parameters() + self.buffers()
        if dtype != np.float64 and not all(isinstance(node, Tensor) for node in nodes):
            raise TypeError("a Value is always float64; use mlp.vectorized().astype('float32')")
        for node in nodes:
            if isinstance(node, Tensor) and node.dtype != dtype and node not in exact:
                node.data = data_of(node).astype(dtype)
        return self

    def state_nodes(self) -> dict[str, Node]:
        """The parameters and buffers by name. As in PyTorch, a shared one has all its names."""
        return {name: item for name, item, _ in self._contents() if isinstance(item, Node)}

    def state_dict(self) -> dict[str, NDArray[Any]]:
        """A copy of every parameter and buffer, as an array under its dotted name."""
        return {name: np.array(data_of(node)) for name, node in self.state_nodes().items()}

    def load_state_dict(self, state: Mapping[str, Any], strict: bool = True) -> None:
        """Copy in the arrays of a `state_dict`, in this model's precision: all of them or none.

        With `strict=False`, names that only one side has are passed over.
        """
        nodes = self.state_nodes()
        problems = [f"'{name}' is missing" for name in nodes if strict and name not in state]
        problems += [f"the model has no '{name}'" for name in state if strict and name not in nodes]
        if not strict and nodes and nodes.keys().isdisjoint(state):
            ours, theirs = list(nodes)[:2], list(state)[:2]
            problems.append(f"no name matches: the model's are like {ours}, the state's {theirs}")
        arrays: dict[Node, NDArray[Any]] = {}
        for name in filter(state.__contains__, nodes):
            node = nodes[name]
            given = state[name].data if isinstance(state[name], Node) else state[name]
            array = np.array(as_array(given), np.result_type(node._current), order="C")
            if array.shape != shape_of(node):
                problems.append(f"'{name}' has shape {array.shape}, not {shape_of(node)}")
            elif not np.array_equal(arrays.setdefault(node, array), array, equal_nan=True):
                problems.append(f"'{name}' is shared in the model, but has two different values")
        if problems:
            more = f"; and {len(problems) - 5} more" if len(problems) > 5 else ""
            raise ValueError(
                f"the state does not fit this {type(self).__name__}, which was left unchanged: "
                f"{'; '.join(problems[:5])}{more}"
            )
        for node, array in arrays.items():
            assign(node, array if isinstance(node, Tensor) else float(array))

    def kind(self) -> str:
        """What a saved module must have been for its numbers to mean the same in this one."""
        return type(self).__name__

    def config(self) -> dict[str, Any]:
        """The arguments that build this module anew: JSON's types, and other modules."""
        return {name: getattr(self, name) for name in self._config_names}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """A module of the structure that `config` describes, whose numbers are yet to be loaded."""
        return cls(**config)

    def extra_repr(self) -> str:
        """The settings that `repr` shows."""
        return ", ".join(f"{name}={value!r}" for name, value in self.config().items())

    def __repr__(self) -> str:
        return self._outline(())

    def _outline(self, around: tuple[Module, ...]) -> str:
        inside = [
            f"({name}): {child._outline((*around, self))}".replace("\n", "\n  ")
            for name, child in self.named_children()
            if self._shows_children and child not in around
        ]
        body = "".join(f"\n  {line}" for line in inside) + "\n" if inside else self.extra_repr()
        count = self.num_parameters()
        frozen = count - self.num_parameters(trainable=True)
        note = f"  # {count:,} parameter{'s' * (count != 1)}" if count else ""
        return f"{type(self).__name__}({body}){note}" + (f", {frozen:,} frozen" if frozen else "")


def _collect(item: Any, name: str, role: str, around: tuple[int, ...], found: Any) -> None:
    """Add the modules and leaves in a module or container. It may refer to those `around` it."""
    if id(item) in around:
        return
    roles: dict[Any, str] = {}
    if isinstance(item, Module):
        found.append((name, item, False))
        if item._set_in_forward or item._buffer_names:
            roles = {key: "activation" for key, is_one in item._set_in_forward.items() if is_one}
            roles |= dict.fromkeys(item._buffer_names, "buffer")
        inside, role = item._members(), "parameter"
    else:
        inside = members.entries(item)
    prefix, around = f"{name}." if name else "", (*around, id(item))
    for key, member in inside:
        if isinstance(member, Node):
            # An activation that was computed without a graph is a leaf too, but no parameter.
            own = roles.get(key, role)
            if own == "buffer" or (not member.op and (member.requires_grad or own == "parameter")):
                found.append((f"{prefix}{key}", member, own == "buffer"))
        elif isinstance(member, _SEARCHED):
            _collect(member, f"{prefix}{key}", roles.get(key, role), around, found)


_SEARCHED = (Module, *members.CONTAINERS)


def _once(named: Iterable[tuple[str, T]]) -> list[tuple[str, T]]:
    """Each item under its first name."""
    first: dict[T, str] = {}
    for name, item in named:
        first.setdefault(item, name)
    return [(name, item) for item, name in first.items()]


def is_built_in(module: Module) -> bool:
    return BUILT_IN.get(type(module).__name__) is type(module)
