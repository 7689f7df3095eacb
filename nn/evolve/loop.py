"""The generation loop that the four methods share.

A method is a generator: it yields the networks of a generation, and is sent their fitness.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from autograd import Node
from autograd.random import generator
from nn.evolve.result import Generations, Result
from nn.topology.network import Network
from optim.checks import number, whole_number

if TYPE_CHECKING:
    from concurrent.futures import Executor

Fitness: TypeAlias = Callable[[Network], Any]
Method: TypeAlias = Generator[list[Network], list[float], None]

BATCHES = 32  # of a generation, for a process pool: one message per network would cost too much


def run(
    name: str,
    method: Method,
    fitness: Fitness,
    target: float | None,
    generations: int,
    executor: Executor | None,
    progress: bool,
) -> Result:
    """Score generation after generation, until the target, the last generation or Ctrl-C.

    Any error leaves as itself, with the run so far as its `result`: None if nothing was scored.
    """
    from tqdm import tqdm

    if not callable(fitness):
        raise TypeError(f"fitness must be a function from a network to a number, not {fitness!r}")
    if target is not None:
        number("target", target)
    whole_number("generations", generations)
    history = Generations()
    best, top, evaluations, solved = None, -math.inf, 0, False
    history.status, history.message = "finished", f"stopped after generation {generations}"
    with tqdm(total=generations, desc=name, unit="generation", disable=not progress) as bar:
        try:
            scores: list[float] = []
            for generation in range(generations):
                networks = method.send(scores) if generation else next(method)
                scores = []
                for network, raw in zip(networks, _score(fitness, networks, executor), strict=True):
                    score = _as_score(raw, generation)
                    scores.append(score)
                    evaluations += 1
                    if best is None or score > top:
                        best, top = network, score
                    if solved := target is not None and score >= target:
                        break
                history.record(networks, scores, evaluations)
                bar.set_postfix_str(f"best {top:.6g}", refresh=False)
                bar.update()
                if solved:
                    history.status = "converged"
                    history.message = f"reached the target in generation {generation + 1}"
                    break
        except KeyboardInterrupt:
            if best is None:
                raise
            history.status = history.message = "interrupted"
        except BaseException as error:
            history.status, history.message = "stopped", f"stopped by {type(error).__name__}"
            result = None
            if best is not None:
                result = Result(best, top, evaluations, solved, history.message, history)
                # Through `vars`, since the user's error may be of a frozen class.
                vars(error).setdefault("__notes__", []).append(
                    f"{name} had reached a fitness of {top:.6g} in {evaluations} evaluations; this "
                    "error's `.result.best` is that network (at a prompt: `sys.last_value.result`)"
                )
            vars(error)["result"] = result
            raise
    assert best is not None
    return Result(best, top, evaluations, solved, history.message, history)


def _score(fitness: Fitness, networks: list[Network], executor: Executor | None) -> Iterator[Any]:
    """The scores in order, so that a run stops at the same network with or without an executor."""
    if executor is None:
        return (fitness(network) for network in networks)
    return executor.map(fitness, networks, chunksize=math.ceil(len(networks) / BATCHES))


def _as_score(raw: Any, generation: int) -> float:
    if type(raw) is not float:
        array = np.asarray(raw.data if isinstance(raw, Node) else raw)
        if array.size != 1 or array.dtype.kind not in "biuf":
            raise TypeError(f"the fitness function must return one number, not {raw!r:.80}")
        raw = array.item()
    if math.isnan(raw):
        raise ValueError(
            f"the fitness function returned NaN in generation {generation + 1}; "
            "give a network that fails a low score instead, such as -math.inf"
        )
    return float(raw)


def ranking(scores: Sequence[float]) -> list[int]:
    """The positions of the scores from best to worst. Ties keep their order."""
    return sorted(range(len(scores)), key=scores.__getitem__, reverse=True)


def new_random(seed: int | None) -> random.Random:
    """A generator for one run, which the fitness function cannot disturb."""
    if seed is None:
        return random.Random(int(generator().integers(2**63)))
    return random.Random(whole_number("seed", seed, least=0))
