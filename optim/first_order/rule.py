"""Apply an update rule to every parameter: the part that all gradient methods share."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from autograd.base.mode import current_mode, quiet
from autograd.base.primitive import Numeric
from autograd.base.symbolic import Symbolic
from autograd.graph.node import Node
from autograd.graph.state import assign, assign_all, data_of, fields_of, grad_of
from autograd.graph.tensor import Tensor
from autograd.graph.value import Value
from autograd.jit import when_it_pays
from autograd.ops.shapes import astype
from optim.checks import number
from optim.first_order.groups import ParameterGroup, is_grouped, made_for
from optim.first_order.slips import check_step
from optim.optimizer import Optimizer, matching_state
from optim.parameters import NonFiniteError, Parameters, all_finite

State: TypeAlias = dict[str, Numeric]  # arrays with one entry for each weight
Update: TypeAlias = tuple[Numeric, State]  # the new weights, and the state that changed
Writes: TypeAlias = list[tuple[Node, Numeric]]


class Pack:
    """Parameters that one call of the rule updates together, and the rule's memory of them.

    All that changes lives in nodes, which is how a compiled step reads and writes it.
    """

    _fixed = True

    def __init__(self, parameters: Parameters, places: list[int]) -> None:
        self.parameters = parameters
        self.places = places  # in the optimizer's list
        self.state: dict[str, Tensor] = {}
        self.steps = Value(0.0, requires_grad=False)
        # How many of those steps each weight sat out. A single 0 until one does.
        self.missed = Tensor(0.0, requires_grad=False)


class FirstOrder(Optimizer):
    """An optimizer that is one function, `update`, of the weights, the gradient and its own state.

    `state` names what the rule remembers about each weight, with the value that it starts from.
    As in PyTorch, a parameter without a gradient sits a step out, and so does a frozen one.
    `params` may also be a list of groups: `[{"params": ..., "lr": 0.1}, {"params": ...}]`.

    >>> class SignDescent(FirstOrder):
    ...     def update(self, w, g, state, lr, t):
    ...         return w - lr * np.sign(g), {}
    >>> x = Value(3.0)
    >>> loss = SignDescent([x], lr=0.5).step(lambda: x * x)
    >>> x.data
    2.5
    """

    settings: ClassVar[tuple[str, ...]] = ()  # the attributes that `repr` and `state_dict` show

    _arguments: tuple[tuple[Any, ...], dict[str, Any]]  # each group starts from these
    _groups: Sequence[FirstOrder] = ()  # an optimizer for each, if there are groups
    _notes: Mapping[str, Any] = {}  # a group's name

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        optimizer = super().__new__(cls)
        optimizer._arguments = args[1:], {k: v for k, v in kwargs.items() if k != "params"}
        return optimizer

    def __init__(self, params: Any, lr: float, **state: float | Sequence[float]) -> None:
        if is_grouped(params):
            for group in params:
                self._add_group(self._groups, group)
            params, state = self.parameters.nodes, {}
        super().__init__(params)
        self.rate = Value(number("lr", lr, at_least=0), "lr", requires_grad=False)
        # Once enough steps have been taken to repay it, the update by itself runs as machine code,
        # which does the same arithmetic in one pass over the weights.
        self._compiled_move = when_it_pays(type(self)._move, 5, 6 * self.parameters.size)
        place = {id(node): i for i, node in enumerate(self.parameters)}
        self.packs = [
            Pack(part, [place[id(node)] for node in part]) for part in self.parameters.packs()
        ]
        for name, start in state.items():
            each = np.broadcast_to(start, len(self.parameters))
            self._set_state(name, self.parameters.spread(each).astype(float))

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.settings and name in vars(self):  # like `lr`, a change holds for all groups
            for group in self._groups:
                setattr(group, name, value)
        super().__setattr__(name, value)

    @property
    def _rules(self) -> Sequence[FirstOrder]:
        return self._groups or (self,)

    @property
    def param_groups(self) -> list[ParameterGroup]:
        """Each group's parameters and settings, to read and to set: `param_groups[0]["lr"]`."""
        return [ParameterGroup(rule) for rule in self._rules]

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """Train further parameters, such as `{"params": layer.parameters(), "lr": 0.01}`."""
        self._add_group(self._groups or [copy.copy(self)], param_group)

    def _add_group(self, earlier: Sequence[FirstOrder], group: Any) -> None:
        rule = made_for(group, type(self), *self._arguments)
        rules = [*earlier, rule]
        nodes = [node for each in rules for node in each.parameters]
        if len(set(nodes)) < len(nodes):
            raise ValueError("a parameter is in more than one group; leave it in just one")
        self._groups, self.parameters = rules, Parameters(nodes)

    def update(self, w: Numeric, g: Numeric, state: State, lr: Numeric, t: Numeric) -> Update:
        """The new weights, and the state that changed, at step t = 1, 2, ..."""
        raise NotImplementedError

    @property
    def lr(self) -> float:
        """The learning rate: the first group's, or set for all. A compiled step reads it anew."""
        return data_of(self._rules[0].rate)  # type: ignore[no-any-return]

    @lr.setter
    def lr(self, lr: float) -> None:
        for rule in self._rules:
            rule.rate.data = lr if isinstance(lr, Symbolic) else number("lr", lr, at_least=0)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Move the parameters along their `.grad`, or along the gradient of `closure()`.

        Returns the closure's loss. Raises `NonFiniteError`, and changes nothing, if a parameter or
        the state would become inf or NaN. Warns once, with a `StepWarning`, of a loop that
        lacks `backward()`, `zero_grad()` or a new loss.
        """
        loss = None
        if closure is not None:
            self.zero_grad()
            loss = closure()
            if not isinstance(loss, Node):
                raise TypeError(f"the closure must return the loss as a node, but gave {loss!r}")
            if grad_of(loss) is None:  # a closure written for PyTorch has called backward() itself
                loss.backward()
        if current_mode().tracer is None:
            check_step(self.parameters, closure is not None)
            self._compiled_move(self)
        else:
            self._move()
        return loss

    def _move(self) -> None:
        writes: Writes = []
        for rule in self._rules:
            for pack in rule.packs:
                if current_mode().tracer is None:
                    quiet().run(rule._propose, pack, writes)
                else:
                    rule._propose(pack, writes)
        try:
            assign_all(writes)
        except KeyboardInterrupt:  # half a step would leave the weights and the state at odds
            assign_all(writes)
            raise

    def _propose(self, pack: Pack, writes: Writes) -> None:
        """Run the rule on one pack, and note what it would change."""
        parameters = pack.parameters
        grads, everyone = fields_of(parameters.nodes, "_grad"), True
        for place, node in enumerate(parameters.nodes):
            if grads[place] is None or not node.requires_grad:
                grads[place], everyone = None, False
        if not everyone and all(g is None for g in grads):
            return
        w = parameters.vector()
        g = parameters.join(grads) if everyone else parameters.join_gradients(grads)
        dtype = w.dtype
        old = {name: _as(data_of(node), dtype) for name, node in pack.state.items()}
        t = data_of(pack.steps) + 1.0
        writes.append((pack.steps, t))
        if pack.missed.ndim:
            t = t - data_of(pack.missed)
        # The rule gets copies, so it may work in place, and a refused step still changes nothing.
        state = {name: array.copy() for name, array in old.items()}
        new_w, changed = self.update(w.copy(), g.copy(), state, data_of(self.rate), t)
        changed = state | changed
        if not everyone:
            moving = parameters.spread([g is not None for g in grads])
            new_w = np.where(moving, new_w, w)
            changed = {name: np.where(moving, new, old[name]) for name, new in changed.items()}
            writes.append((pack.missed, data_of(pack.missed) + np.where(moving, 0.0, 1.0)))
        new_w = _as(new_w, dtype)
        narrowed: list[Numeric] = []  # a parameter made float32 since can overflow on its own
        pieces = parameters.split(new_w, narrowed)
        finite = all_finite(new_w) and all(map(all_finite, narrowed))
        for name, new in changed.items():
            new = _as(new, dtype)
            finite = finite and all_finite(new)
            writes.append((pack.state[name], new))
        if not finite:
            raise self._refusal(pack, grads)
        writes += zip(parameters.nodes, pieces, strict=True)

    def _refusal(self, pack: Pack, grads: list[Numeric]) -> NonFiniteError:
        cause = "the step overflows; lower the learning rate, scale the data or clip the gradient"
        for place, node, g in zip(pack.places, pack.parameters, grads, strict=True):
            name = f"parameter {place}" + (f" ('{node.label}')" if node.label else "")
            if not all_finite(data_of(node)):
                cause = f"{name} already holds inf or NaN; start from finite weights"
                break
            if g is not None and not all_finite(g):
                cause = f"the gradient of {name} is inf or NaN; autograd.explain(loss) shows why"
                break
        return NonFiniteError(f"{type(self).__name__} left every parameter as it was: {cause}")

    def _set_state(self, name: str, vector: NDArray[Any]) -> None:
        """Deal out a vector over all parameters to the packs."""
        pieces = self.parameters.split(vector)
        for pack in self.packs:
            part = pack.parameters.join([pieces[place] for place in pack.places])
            assign(pack.state.setdefault(name, Tensor(0.0, name, requires_grad=False)), part)

    def state_nodes(self) -> list[Node]:
        """The nodes, other than the parameters, that a step can change."""
        packs = [pack for rule in self._rules for pack in rule.packs]
        return [n for pack in packs for n in (pack.steps, pack.missed, *pack.state.values())]

    def state_dict(self) -> dict[str, NDArray[Any]]:
        """The settings, each parameter's `step` count, and the state as flat vectors."""
        if self._groups:
            states = enumerate(rule.state_dict() for rule in self._groups)
            return {f"{i}/{name}": array for i, state in states for name, array in state.items()}
        steps = np.zeros(len(self.parameters))
        pieces: dict[str, dict[int, Any]] = {name: {} for name in self.packs[0].state}
        for pack in self.packs:
            missed = np.broadcast_to(data_of(pack.missed), pack.parameters.size)
            most = [missed[place][:1].sum() for place in pack.parameters.slices]
            steps[pack.places] = data_of(pack.steps) - np.array(most)
            for name, node in pack.state.items():
                parts = pack.parameters.split(data_of(node))
                pieces[name].update(zip(pack.places, parts, strict=True))
        state = {name: np.array(getattr(self, name)) for name in ("lr", *self.settings)}
        for name, by_place in pieces.items():
            state[name] = self.parameters.join([by_place[place] for place in sorted(by_place)])
        return state | {"step": steps}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        state = matching_state(self, state, self.state_dict())
        for i, rule in enumerate(self._groups):
            rule.load_state_dict({name: state[f"{i}/{name}"] for name in rule.state_dict()})
        if self._groups:
            return
        self.lr = float(state["lr"])
        for name in self.settings:
            value = state[name].tolist()
            setattr(self, name, tuple(value) if isinstance(value, list) else value)
        for name in self.packs[0].state:
            self._set_state(name, state[name])
        for pack in self.packs:
            steps = state["step"][pack.places]
            missed = steps.max() - steps
            pack.steps.data = steps.max()
            pack.missed.data = pack.parameters.spread(missed) if missed.any() else 0.0

    def __repr__(self) -> str:
        if self._groups:
            return f"{type(self).__name__}({list(self._groups)})"
        shown = ", ".join(f"{name}={getattr(self, name)!r}" for name in ("lr", *self.settings))
        return f"{type(self).__name__}({shown})"


def _as(array: Numeric, dtype: np.dtype[Any]) -> Numeric:
    return array if array.dtype == dtype else astype(array, dtype)
