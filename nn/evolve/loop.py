"""The generation loop that the four methods share.

A method is a generator: it yields the networks of a generation, and is sent their fitness.
"""

from __future__ import annotations

import math
import random
from collections.abc import Generator, Sequence
from typing import TypeAlias

from autograd.random import generator
from nn.evolve.judge import Judge
from nn.evolve.result import Generations, Result
from nn.topology.network import Network
from optim.checks import number, whole_number

Method: TypeAlias = Generator[list[Network], list[float], None]

RECORDS_REPEATED = 3  # the first record holders are scored again, to see if the fitness is noisy
FINALISTS = 10  # with noise, the champions of the last generations compete for the result


def run(
    name: str,
    method: Method,
    judge: Judge,
    target: float | None,
    generations: int,
    progress: bool,
) -> Result:
    """Score generation after generation, until the target, the last generation or Ctrl-C.

    Any error leaves as itself, with the run so far as its `result`: None if nothing was scored.
    """
    from tqdm import tqdm

    if target is not None:
        number("target", target)
    generations = whole_number("generations", generations)
    history = Generations()
    best, top, solved, records = None, -math.inf, False, 0
    champions: list[Network] = []
    is_measured = False
    history.status, history.message = "finished", f"stopped after generation {generations}"
    with tqdm(total=generations, desc=name, unit="generation", disable=not progress) as bar:
        try:
            scores: list[float] = []
            for generation in range(generations):
                networks = method.send(scores) if generation else next(method)
                scores, judge.generation, holder = [], generation + 1, best
                for network, score in zip(networks, judge.scores(networks), strict=True):
                    if target is not None and score >= target:
                        score, solved = judge.verdict(network, score, target)
                    scores.append(score)
                    if best is None or score > top or solved:
                        best, top = network, score
                    if solved:
                        break
                assert best is not None
                champions = [*champions[1 - FINALISTS :], networks[scores.index(max(scores))]]
                records += best is not holder
                if not solved and best is not holder and records <= RECORDS_REPEATED:
                    judge.varies(best, top)
                if not solved and judge.is_noisy and generation + 1 == generations:
                    winner = max(champions, key=judge.mean)
                    best, top = winner, judge.mean(winner)
                history.record(networks, scores, judge.evaluations)
                bar.set_postfix_str(f"best {top:.6g}", refresh=False)
                bar.update()
                if solved:
                    history.status = "converged"
                    history.message = f"reached the target in generation {generation + 1}"
                    break
            is_measured = True
        except KeyboardInterrupt:
            if best is None:
                raise
            history.status = history.message = "interrupted"
        except BaseException as error:
            history.status, history.message = "stopped", f"stopped by {type(error).__name__}"
            result, evaluations = None, judge.evaluations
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
    if judge.is_noisy:
        source = "a mean of fresh scores" if is_measured else "one lucky score"
        history.message += f"; the fitness is noisy, and the result's is {source}"
    return Result(best, top, judge.evaluations, solved, history.message, history)


def ranking(scores: Sequence[float]) -> list[int]:
    """The positions of the scores from best to worst. Ties keep their order."""
    return sorted(range(len(scores)), key=scores.__getitem__, reverse=True)


def new_random(seed: int | None) -> random.Random:
    """A generator for one run, which the fitness function cannot disturb."""
    if seed is None:
        return random.Random(int(generator().integers(2**63)))
    return random.Random(whole_number("seed", seed, least=0))
