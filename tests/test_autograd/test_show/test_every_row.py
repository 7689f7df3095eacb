"""The stepper on every row of the table, in both modes."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose

from autograd import Stepper, Tensor, Value
from autograd.show.formulas import latex
from autograd.show.formulas.entries import evaluate, slots
from tests.test_autograd.test_ops.rows import CASES


def steppers(f, *arguments):
    """In reverse mode, and in forward mode by the first input, each with finite differences."""
    rng = np.random.default_rng(0)
    inputs = [Tensor(x) if np.ndim(x) else Value(x) for x in arguments]
    out = f(*inputs)
    seed, direction = rng.normal(size=np.shape(out.data)), rng.normal(size=np.shape(arguments[0]))
    up, down = (f(arguments[0] + h * direction, *arguments[1:]) for h in (1e-6, -1e-6))
    slope, backward = (np.asarray(up) - down) / 2e-6, Stepper(out, seed)
    yield backward
    if inputs[0] in backward.grads:
        forward = Stepper(out, direction, wrt=inputs[0])
        along = np.sum(backward.grads[inputs[0]] * direction)
        assert along == pytest.approx(np.sum(seed * slope), rel=1e-4, abs=1e-6)
        assert_allclose(forward.grads[out], slope, rtol=1e-4, atol=1e-6)
        yield forward


def from_its_leaves(formula):
    return evaluate(formula, lambda part: None if part.args else np.array(part.value)[()])


@pytest.mark.parametrize("name", CASES)
def test_the_formulas_and_the_sums_of_entries_give_the_engines_numbers(name):
    for stepper in (stepper for case in CASES[name] for stepper in steppers(*case)):
        totals = {}
        for step in (step for step in stepper if step.receiver is not None):
            totals[step.receiver] = totals.get(step.receiver, 0) + step.share
            wanted = step.share if step.slope is None else step.slope
            assert_allclose(step.rule.value, wanted, rtol=1e-6, atol=1e-12)
            assert step.question.check(step.question.answer)
            if step.slope is None:
                check_entries(step)
        for node, total in totals.items():
            assert_allclose(total, stepper.grads[node], atol=1e-12)
        assert str(stepper) and stepper.latex()
        json.dumps(stepper.player().data("<svg>"), allow_nan=False)


def check_entries(step):
    pattern = step.sums.pattern()
    for index in list(np.ndindex(np.shape(step.share)))[-6:]:
        formula = step.entry(index).formula
        assert from_its_leaves(formula) == pytest.approx(np.asarray(step.share)[index], abs=1e-9)
        if pattern is not None:
            moved = [
                x.index + np.dot(by, index)
                for x, by in zip(slots(pattern[0]), pattern[1], strict=True)
            ]
            assert moved == [x.index for x in slots(formula)]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_every_rows_latex_compiles(tmp_path):
    last = [case for cases in CASES.values() for case in cases[-1:]]
    steps = [stepper.latex() for case in last for stepper in steppers(*case)]
    (tmp_path / "rows.tex").write_text(latex.document("\n\n".join(steps)), "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "rows.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-1000:]
