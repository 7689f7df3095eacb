import math
import os
import subprocess
import sys

import pytest

import autograd
from autograd.__main__ import main
from autograd.show.expression import build


def test_the_command_prints_the_steps():
    command = [sys.executable, "-m", "autograd", "(x + y) * z", "x=-2", "y=5", "z=-4"]
    root = os.path.dirname(autograd.__path__[0])
    done = subprocess.run(command, cwd=root, capture_output=True, encoding="utf-8", check=True)
    assert done.stdout.endswith("∂f/∂x = −4,  ∂f/∂y = −4,  ∂f/∂z = 3\n")


@pytest.mark.parametrize(("name", "start"), [("g.png", b"\x89PNG"), ("g.html", b"<!DOCTYPE")])
def test_saving(tmp_path, name, start):
    main(["-x**2", "-o", str(tmp_path / name), "x=3"])
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2 * x^2 + 1", 19),
        ("-x**2", -9),
        ("q = x + 1; q * q", 16),
        ("where(x > 0, log(x), 0) + max(x, pi)", math.log(3) + math.pi),
        ("x + 9**9**9**9", math.inf),
        ("x / 0", math.inf),
        ("x", 3),
    ],
)
def test_expressions(text, value):
    assert build(text, {"x": 3}).data == pytest.approx(value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["x + y", "x=1"], "y has no value"),
        (["x +", "x=1"], "cannot read"),
        (["x", "x=one"], "a name and a number"),
        (["x", "x=1", "x=2"], "given twice"),
        (["1 + 2"], "does not depend on any variable"),
        (["tanh(x, x)", "x=1"], "takes 1 argument"),
        (["print(x)", "x=1"], "unknown function print"),
        (["x.data", "x=1"], "is not allowed"),
        (["x", "x=1", "--quiz"], "needs a page or a picture"),
        (["import os"], "is not allowed"),
        (["+".join("x" * 5000), "x=1"], "too long"),
        (["x", "x=1", "-o", "graph.bmp"], "unknown format"),
        (["x", "x=1", "-o", "no/such/folder/g.svg"], "No such file"),
    ],
)
def test_bad_input(arguments, message, capsys):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == 2
    assert message in capsys.readouterr().err


def test_forward_mode(capsys):
    main(["x * y", "x=2", "y=5", "--wrt", "x"])
    assert capsys.readouterr().out.endswith("df/dx = 5\n")
