"""Run a compiled step on batch after batch without returning to Python in between."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd import random
from autograd.jit.replay import Replay
from autograd.jit.routines import REGISTER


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


def scan(replay: Replay, batches: Sequence[Any], results: Any) -> int:
    """Fill `results` from the start, until a guard fails. Returns how many steps were taken."""
    executable, done = replay.executable, 0
    floats_in, floats_out = executable.floats_in.buffer.start, executable.floats_out.buffer.start

    def runner(frame: Any, arrays: tuple[Any, ...]) -> list[Any] | None:
        nonlocal done
        workspace = frame[0].ctypes.data
        inputs = list(arrays)
        before: list[int] = []
        for (is_float, place), batch in zip(replay.argument_places, batches, strict=True):
            if is_float:
                target = workspace + floats_in + place * REGISTER
            else:
                inputs[1 + place] = np.empty(batch.shape[1:], batch.dtype.char)
                target = inputs[1 + place].ctypes.data
            before += [target, 0, batch.ctypes.data, batch.strides[0], batch[0].nbytes]
        source = workspace + floats_out
        after = [
            results.ctypes.data,
            REGISTER,
            source + (replay.result_place or 0) * REGISTER,
            0,
            REGISTER,
        ]

        # Two sets of outputs take turns, so that a failed step leaves the one before it whole.
        views = executable.arrays[executable.inputs :]
        outputs = [[np.empty(view.shape, view.dtype.char) for view in views] for _ in range(2)]
        later = [inputs.copy(), inputs.copy()]
        for is_float, place, out in replay.carried:
            assert out is not None
            if is_float:
                after += [
                    workspace + floats_in + place * REGISTER,
                    0,
                    source + out * REGISTER,
                    0,
                    REGISTER,
                ]
            else:
                later[0][1 + place], later[1][1 + place] = outputs[0][out], outputs[1][out]
        calls = ((*inputs, *outputs[0]), (*later[0], *outputs[1]), (*later[1], *outputs[0]))
        words = array("q", [len(results), len(before) // 5, len(after) // 5, *before, *after])
        generator = random.generator()
        state = generator.bit_generator.state if executable.draws else None
        done = executable.repeat(calls, words.buffer_info()[0])
        if state is not None and done < len(results):  # put back what the failed step drew
            generator.bit_generator.state = state
            for _ in range(done):
                generator.random(executable.uniform_draws)
        return outputs[(done - 1) % 2] if done else None

    replay.run_with(tuple(batch[0] for batch in batches), {}, runner)
    return done
