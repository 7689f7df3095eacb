"""Run a compiled step on batch after batch without returning to Python in between."""

from __future__ import annotations

import functools
from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd import random
from autograd.jit.executable import bind_generator
from autograd.jit.native.routines import REGISTER
from autograd.jit.replay import Replay


class Turn(NamedTuple):
    """One trace of the step, with its batches and the room for their results."""

    replay: Replay
    batches: Sequence[Any]
    results: Any


def can_scan(replay: Replay, batches: Sequence[Any]) -> bool:
    """Whether the program needs no help from Python, and its state keeps its form."""
    executable = replay.executable
    inputs, outputs = executable.arrays[: executable.inputs], executable.arrays[executable.inputs :]
    return (
        not executable.calls
        and replay.result_place is not None
        and len(replay.argument_places) == len(batches)
        and all(
            out is not None and (is_float or inputs[place][2:] == outputs[out][2:])
            for is_float, place, out in replay.carried
        )
    )


def can_take_turns(turns: Sequence[Turn]) -> bool:
    """Whether each trace can go on from the outputs of any other."""

    def form(replay: Replay) -> Any:
        outputs = replay.executable.arrays[replay.executable.inputs :]
        return replay.written, replay.carried, [view[2:] for view in outputs]

    first = form(turns[0].replay)
    return all(can_scan(replay, batches) and form(replay) == first for replay, batches, _ in turns)


def scan(turns: Sequence[Turn], rounds: int = 1) -> int:
    """Fill the results, until a guard fails. Returns how many steps were taken.

    In every round, each turn takes the next share of its batches: an epoch's whole ones, say, and
    then its smaller last one.
    """
    run = _Run(turns, rounds)
    run.check_guards(0)
    if run.error:
        raise run.error
    return run.done


class _Run:
    """Each turn's Python wrapper checks its guards, lets the steps run, and may commit them."""

    def __init__(self, turns: Sequence[Turn], rounds: int) -> None:
        self.turns, self.rounds = turns, rounds
        self.counts = [len(turn.results) // rounds for turn in turns]
        self.frames: list[tuple[int, tuple[Any, ...]]] = []  # each workspace's address, and inputs
        self.done = 0
        self.outputs: Any = None
        self.error: BaseException | None = None  # such as a Ctrl-C, held until the commit

    def check_guards(self, number: int) -> None:
        replay, batches, _ = self.turns[number]
        replay.run_with(tuple(x[0] for x in batches), {}, functools.partial(self._go_on, number))

    def _go_on(self, number: int, frame: Any, arrays: tuple[Any, ...]) -> Any:
        """The outputs, if this turn made the last step."""
        self.frames.append((frame[0].ctypes.data, arrays))
        if number + 1 < len(self.turns):
            self.check_guards(number + 1)
        else:
            ran = _repeat(self.turns, self.frames, self.counts, self.rounds)
            self.done, self.outputs, self.error = ran
        is_last = self.done and _turn_of(self.done - 1, self.counts) == number
        return self.outputs if is_last else None


def _turn_of(step: int, counts: list[int]) -> int:
    step, number = step % sum(counts), 0
    while (step := step - counts[number]) >= 0:
        number += 1
    return number


def _repeat(turns: Sequence[Turn], frames: Any, counts: list[int], rounds: int) -> tuple[Any, ...]:
    """Run the steps. Returns how many succeeded, the output arrays of the last, and any error."""
    executable = turns[0].replay.executable
    # Two sets of outputs alternate, so that a failed step leaves the one before it whole.
    views = executable.arrays[executable.inputs :]
    outputs = [[np.empty(view.shape, view.dtype.char) for view in views] for _ in range(2)]
    floats_in = [
        workspace + turn.replay.executable.floats_in.buffer.start
        for turn, (workspace, _) in zip(turns, frames, strict=True)
    ]
    calls, lists = [], []
    for number, (replay, batches, results) in enumerate(turns):
        workspace, inputs = frames[number][0], list(frames[number][1])
        before: list[int] = []
        for (is_float, place), batch in zip(replay.argument_places, batches, strict=True):
            if is_float:
                target = floats_in[number] + place * REGISTER
            else:
                inputs[1 + place] = np.empty(batch.shape[1:], batch.dtype.char)
                target = inputs[1 + place].ctypes.data
            before += [target, 0, batch.ctypes.data, batch.strides[0], batch[0].nbytes]
        if number == 0:
            calls.append((*inputs, *outputs[0]))

        floats_out = workspace + replay.executable.floats_out.buffer.start
        result = floats_out + (replay.result_place or 0) * REGISTER
        after = [results.ctypes.data, REGISTER, result, 0, REGISTER]
        even, odd = inputs, inputs.copy()
        for is_float, place, out in replay.carried:
            assert out is not None
            if is_float:
                for start in floats_in:
                    after += [start + place * REGISTER, 0, floats_out + out * REGISTER, 0, REGISTER]
            else:
                even[1 + place], odd[1 + place] = outputs[1][out], outputs[0][out]
        calls += [(*even, *outputs[0]), (*odd, *outputs[1])]
        lists.append(
            array("q", [counts[number], len(before) // 5, len(after) // 5, *before, *after])
        )

    words = array("q", [0, rounds, len(turns), *(each.buffer_info()[0] for each in lists)])
    draws = [turn.replay.executable.uniform_draws for turn in turns]
    state = random.get_state() if any(draws) else None
    for _, arrays in frames if state else ():
        bind_generator(arrays[0])
    error = None
    try:
        executable.repeat(tuple(calls), words.buffer_info()[0])
    except BaseException as raised:
        error = raised
    done = words[0]
    if state is not None and done < rounds * sum(counts):  # put back what the failed step drew
        random.set_state(state)
        for step in range(done):
            random.uniform(draws[_turn_of(step, counts)])
    return done, outputs[(done - 1) % 2], error
