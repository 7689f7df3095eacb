"""The course runs, its solutions are right, and both stay so when a student changes the inputs."""

import ast
import contextlib
import dis
import io
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest

FOLDER = Path(__file__).parent.parent / "notebooks"
LESSONS = {int(path.name[:2]): path for path in sorted(FOLDER.glob("*.ipynb"))}
CHECK = "# Check"

# What a student might type over, in the cell that first has it.
CHANGES = {
    1: {"Value(-2.0)": "Value(4.0)", "Value(-4.0)": "Value(1.5)", "(x + y) * z": "x * y * z",
        "Value(0.5)": "Value(0.2)", "Value(3.0), Value(2.0)": "Value(-1.0), Value(5.0)",
        "times = 5": "times = 3"},
    2: {"at = 2.0": "at = -1.5", "repeats = 40": "repeats = 9", "0], 0.5": "0], 2.0"},
    3: {"size=(40, 2)": "size=(15, 2)", "a = Value(3.0)": "a = Value(-2.0)", "7, 4": "3, 9"},
    4: {"Value(0.5)": "Value(-1.0)", "[0.2, -1.0]": "[1.0, 0.0, 2.0]", "[1.0, 3.0]": "[5.0, 2.0]"},
    5: {"Value(0.5), 1.0": "Value(-3.0), 0.0", "[8, 6, 1]": "[5, 1]"},
    6: {"[2.0, 0.5, -1.0]), 1": "[0.0, 3.0, 1.0, -2.0]), 3", "[:, 2:]": "[:, :2]"},
    7: {"x.shape[1], 8": "x.shape[1], 5", "[-1.0, 3.0, 2.0]": "[4.0, 0.5, 1.0]", "0.3,": "0.5,"},
    8: {"2.0, 3.0": "-1.0, 0.5", "0.7, -0.3]": "0.7]", "n = 100": "n = 7", "+ x.sin()": "* y"},
    9: {"1.0, 25.0": "2.0, 90.0", "(-9, 1.5)": "(-5, -2)", "0.001, 0.01, 0.1, 1.0": "0.03"},
    10: {"64, 12": "20, 5", "seed=1)": "seed=5)", "range(400)": "range(20)"},
    11: {"load_digits(), 2": "load_digits(), 1", "size=5": "size=3", "epochs=15": "epochs=2"},
    12: {"context = 6": "context = 3", "60_000": "9_000", "a-z.,": "a-y", "10, 128, 6": "4, 32, 2"},
    13: {"[-3.0, -1.0]": "[0.5, -2.0]", "-0.6, 2.1": "3.0, 0.0", "w0 = 2.0": "w0 = -0.5",
         "1, 1, 60": "1, 1, 25", "make_optimizer, epochs)\n": "make_optimizer, epochs // 20)\n"},
    14: {'"centre": 300.0': '"centre": 420.0', "520, 35": "520, 20", "range(60)": "range(5)"},
    15: {'"k": 9.0': '"k": 6.0', '"release": 2.5': '"release": 2.0', "15, 100": "14, 96"},
    16: {"seed(0)": "seed(4)", "np.sin(3 * x)": "x**2", "7, 40": "4, 12"},
}  # fmt: skip

# What the text says of the results, whatever the inputs.
CLAIMS = {
    1: ["abs(measured - Stepper(f).grads[x]) < 1e-4", "abs(guess**2 - number) < 1e-3"],
    2: ["close(x.grad, -2 * math.tanh(point) / math.cosh(point) ** 2)", "abs(w.data - 2) < 0.2"],
    5: [
        "np.isclose(delta, autograd.Stepper(error).grads[neuron.b])",
        "abs(single(corners).data - 0.5).max() < 0.01",
        "((hidden_layer(corners).data @ weights + last_neuron.b.data > 0) == answers).all()",
    ],
    6: ["close(grad(cross_entropy)(logits, truth), softmax(logits) - one_hot)"],
    7: [
        "close(by_loops, product.grads[W])",
        "all(close(ours[name], by_nudging(start, name)) for name in start)",
        "right > 0.9",
    ],
    8: [
        "close(calculate(Dual(a, 1), Dual(b, 0)).tangent, grad(calculate)(a, b))",
        "close(column, J[:, joint]) and close(row, J[link])",
        "peak_memory(modes['reverse'], 400) > 5 * peak_memory(modes['forward'], 400)",
    ],
    9: ["runs['cosine schedule'].loss[-1] < runs['constant rate'].loss[-1]"],
    10: [
        "runs['scaled'].loss[-1] < runs['raw'].loss[-1] / 3",
        "history.val_loss[-1] > 1.5 * min(history.val_loss)",
    ],
    12: ["history.val_loss[-1] < np.log(symbols)"],
    14: ["close(by_hand, fit.stderr)", "0.88 < inside < 0.99", "abs(peak - true['centre']) < 15"],
    15: [
        "all(abs(fit.params[name] - true[name]) < 4 * fit.errors[name] for name in true)",
        "at_once.cost > 10 * fit.cost",
        "close(force(angles[:60, None], learnt), true['k'] * np.sin(angles[:60]), 0.15)",
    ],
}
# And what it says of the inputs as they stand.
AS_WRITTEN = {
    11: [
        "nn.accuracy(nn.predict(convnet, moved(x_test, margin)), y_test) > 0.9",
        "nn.predict(convnet, picture).argmax() == wanted",
    ],
    12: [
        "history.val_loss[-1] < -np.log(trigram[x_val[:, -2], x_val[:, -1], y_val]).mean()",
        "trigram.size > model.num_parameters()",
    ],
}


@pytest.fixture(autouse=True)
def as_in_jupyter(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: None)
    with plt.rc_context({"backend": "agg"}):
        yield


def cells_of(lesson):
    return nbformat.read(LESSONS[lesson], as_version=4).cells


def tagged(cell, tag):
    return tag in cell.metadata.get("tags", ())


def run(source, names, display=False):
    """Run a cell, and give what it printed. With `display`, a last line's picture is made too."""
    *body, last = ast.parse(source).body
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if isinstance(last, ast.Expr):
            exec(compile(ast.Module(body, []), "<cell>", "exec"), names)
            shown = eval(compile(ast.Expression(last.value), "<cell>", "eval"), names)
            if display and hasattr(shown, "_repr_mimebundle_"):
                assert shown._repr_mimebundle_()
        else:
            exec(compile(source, "<cell>", "exec"), names)
    plt.close("all")
    return printed.getvalue()


def verdicts(printed):
    return re.findall(r"^(Right|Not yet|Not answered yet)\.", printed, re.M)


def spoilt(answer):
    """The answer with its numbers a little off, or None if it is not of that kind."""
    if callable(answer) and not isinstance(answer, type):
        return lambda *args: spoilt(answer(*args))
    with contextlib.suppress(TypeError, ValueError):
        return 1 - 0.7 * np.array(answer, dtype=float)


def take(cells, display=False):
    """Run a lesson. Each exercise is tried as it stands, then spoilt, and then solved."""
    names = {"__name__": "__main__"}
    for cell, following in zip(cells, [*cells[1:], None], strict=True):
        if cell.cell_type != "code":
            continue
        printed = run(cell.source, names, display)
        if tagged(cell, "exercise"):
            check = cell.source[cell.source.index(CHECK) :]
            count = len(re.findall(r"^check\(", check, re.M))
            assert len(verdicts(printed)) == count > 0, printed
            assert "Right" not in verdicts(printed) and "Error" not in printed, printed

            solved = re.search(r"```python\n(.*?)```", following.source, re.S)[1] + check
            real = names["check"]
            names["check"] = lambda answer, *rest, real=real: real(spoilt(answer), *rest)
            with np.errstate(all="ignore"):
                assert "Right" not in verdicts(run(solved, names)), solved
            names["check"] = real
            printed = run(solved, names)
            assert verdicts(printed) == ["Right"] * count, solved + printed
    return names


def untrue(claims, names):
    return [claim for claim in claims if not eval(claim, names)]


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_lesson_runs_and_its_solutions_are_right(lesson):
    names = take(cells_of(lesson), display=True)
    assert not untrue(CLAIMS.get(lesson, []) + AS_WRITTEN.get(lesson, []), names)


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_student_changes_the_inputs_and_runs_on(lesson):
    cells = cells_of(lesson)
    for old, new in CHANGES[lesson].items():
        cell = next(cell for cell in cells if cell.cell_type == "code" and old in cell.source)
        cell.source = cell.source.replace(old, new, 1)
    assert not untrue(CLAIMS.get(lesson, []), take(cells))


def names_in(code, *opnames):
    found = {step.argval for step in dis.get_instructions(code) if step.opname in opnames}
    inner = (names_in(x, "LOAD_GLOBAL") for x in code.co_consts if hasattr(x, "co_code"))
    return found.union(*inner) if "LOAD_GLOBAL" in opnames else found


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_cell_can_be_run_again_after_later_ones(lesson):
    """So a name that one cell takes from another is set in no third."""
    codes = [compile(c.source, "<cell>", "exec") for c in cells_of(lesson) if c.cell_type == "code"]
    sets = [names_in(code, "STORE_NAME") for code in codes]
    for code, own in zip(codes, sets, strict=True):
        taken = names_in(code, "LOAD_NAME", "LOAD_GLOBAL") - own
        assert not {name for name in taken if sum(name in other for other in sets) > 1}


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_lesson_is_saved_whole_and_listed(lesson):
    path, cells = LESSONS[lesson], cells_of(lesson)
    code = [cell for cell in cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    outputs = [output for cell in code for output in cell.outputs]
    assert outputs and not any(
        x.output_type == "error" or x.get("name") == "stderr" for x in outputs
    )
    assert path.stat().st_size < 1_000_000

    exercises = [i for i, cell in enumerate(cells) if tagged(cell, "exercise")]
    solutions = [i - 1 for i, cell in enumerate(cells) if tagged(cell, "solution")]
    assert len(exercises) >= 2 and exercises == solutions
    assert all(cells[i + 1].source.startswith("<details>") for i in exercises)

    assert cells[0].source.startswith(f"# {lesson}. ")
    assert f"]({path.name})" in (FOLDER / "README.md").read_text("utf-8")
    prose = "".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert all((FOLDER / link).exists() for link in re.findall(r"\]\((\.\./[^)]+)\)", prose))


def test_a_slip_in_an_answer_is_reported_and_stops_nothing(capsys):
    from exercises import check

    check(lambda: 1 / 0, lambda answer: answer())
    check([1, 2], 1.5)
    check("three", 3)
    check(float("nan"), 3)
    check(3.02, 3)
    printed = capsys.readouterr().out
    assert verdicts(printed) == ["Not yet"] * 4 + ["Right"]
    assert "ZeroDivisionError" in printed and "the shape should be ()" in printed


def test_a_lesson_is_saved_again_from_a_real_kernel(tmp_path):
    copy = shutil.copy(LESSONS[2], tmp_path)
    notebook = nbformat.read(copy, as_version=4)
    for cell in notebook.cells:
        cell.get("outputs", []).clear()
    nbformat.write(notebook, copy)
    runpy.run_path(str(FOLDER / "run.py"))["run"](copy)
    cells = nbformat.read(copy, as_version=4).cells
    shown = [x.data for cell in cells for x in cell.get("outputs", ()) if "data" in x]
    assert sum("image/png" in data for data in shown) == 3  # two graphs and a plot


def test_the_command_for_a_handout_leaves_out_the_solutions(tmp_path):
    shutil.copy(LESSONS[1], tmp_path)
    command = re.search(r"```sh\njupyter (.*?)```", (FOLDER / "README.md").read_text("utf-8"), re.S)
    subprocess.run([sys.executable, "-m", *shlex.split(command[1].replace("\\\n", ""))], check=True)
    cells = nbformat.read(tmp_path / "handout.ipynb", as_version=4).cells
    assert [c.id for c in cells] == [c.id for c in cells_of(1) if not tagged(c, "solution")]
