"""The question that a quiz asks at a backward step."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograd.show.formulas.notation import TEXT
from autograd.show.stepping import wording


@dataclass(frozen=True, repr=False)
class Question:
    """Asks for a scalar's gradient so far, or for the shape of an array's. It prints its prompt."""

    prompt: str
    answer: float | tuple[int, ...]
    tolerance: float = 0.0

    def check(self, answer: Any) -> bool:
        """Whether an answer is right, to within the 1% that rounding by hand may lose."""
        if isinstance(self.answer, tuple):
            return tuple(np.atleast_1d(answer).tolist()) == self.answer
        given = float(answer)
        if math.isnan(self.answer):
            return math.isnan(given)
        return given == self.answer or abs(given - self.answer) <= self.tolerance

    def __repr__(self) -> str:
        return self.prompt


def question_for(step: Any) -> Question:
    gradient, rule = wording.chain_rule(step, TEXT)
    known = ",  ".join([wording.origin(step, TEXT), *wording.abbreviations(step, TEXT)])
    given = f"{gradient} {rule}\n    where {known}\n"
    if np.ndim(step.total):
        return Question(f"{given}    What shape has {gradient}?", np.shape(step.total))
    size = max(abs(float(step.total)), abs(float(step.share)))
    tolerance = 0.01 * size if math.isfinite(size) else 0.0
    return Question(f"{given}    What is {gradient} after this step?", float(step.total), tolerance)
