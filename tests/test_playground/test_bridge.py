"""What the playground asks of the engine, with this computer's Python and no browser."""

import json
import math

import pytest

from playground import bridge


def ask(expression, rate=None, fixed=(), **values):
    inputs = {name: {"value": x, "fixed": name in fixed} for name, x in values.items()}
    request = json.dumps({"expression": expression, "inputs": inputs, "rate": rate})
    return json.loads(bridge.respond(request, lambda dot: "<svg></svg>"))


def column(answer, key):
    return {row["name"]: row[key] for row in answer["inputs"]}


def test_slopes_and_plots():
    answer = ask("unused = 2 * c; q = sin(b) * a; q / b", a=3, b=40, c=1)
    by_hand = {"c": 0, "b": 3 * (math.cos(40) * 40 - math.sin(40)) / 1600, "a": math.sin(40) / 40}
    assert column(answer, "slope") == pytest.approx(by_hand)
    assert list(column(answer, "reach").items()) == [("c", 6), ("b", 60), ("a", 6)]
    curve = [3 * math.sin(b) / b if b else None for b in range(-60, 61)]
    assert column(answer, "curve")["b"] == pytest.approx(curve)


def test_a_result_that_takes_an_inputs_name_is_told_apart_from_it():
    answer = ask("x = x * x", rate=0.25, x=3)  # 3 − 0.25 · 6 = 1.5
    assert answer["note"] == "x#2 went from 9 to 2.25."
    assert "∂x#2/∂x" in json.dumps(answer["inputs"], ensure_ascii=False)


def test_a_gradient_step_moves_what_is_not_fixed():
    answer = ask("L = (w*x - 1)^2", rate=0.1, fixed="x", w=1, x=2)
    assert column(answer, "value") == pytest.approx({"w": 0.6, "x": 2})
    assert answer["note"] == "L went from 1 to 0.04."
    assert "lower rate" in ask("x^2", rate=2, x=1)["note"]


@pytest.mark.parametrize(
    ("expression", "fixed", "words"),
    [("sqrt(x)", "", "No step"), ("x^2", "", "gradient is zero"), ("x + 1", "x", "is fixed")],
)
def test_a_step_that_cannot_be_taken_says_why(expression, fixed, words):
    answer = ask(expression, rate=0.1, fixed=fixed, x=0)
    assert words in answer["note"] and column(answer, "value") == {"x": 0}


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        (" ", "type an expression"),
        ("2x", "as in 2*x"),
        *((text, "a product needs") for text in ("2(x+1)", "(x+1)(x-1)", "x y", "x²y", "2πx")),
        ("x(y+1)", "write x*(…)"),
        *((text, "needs brackets") for text in ("sin x", "sin²(x)", "sin^2(x)", "2 * tanh")),
        ("sinx", "do you mean sin(x)?"),
        ("cos2θ", "do you mean cos(2*θ)?"),
        ("πr²", "do you mean π*r?"),
        ("f(x) = x^2", "as in f = x^2"),
        ("x +", "something must follow"),
        ("1e3 * x ^", "something must follow"),
        ("sin(x", "never closed"),
        ("log2(x", "never closed"),
        ("|x|", "abs(x)"),
        ("lambda * x", "write λ"),
        ("foo(x)", "unknown function foo"),
        ("x.real", "not allowed"),
        ("import os", "not allowed"),
        ("1 + 2", "no gradient"),
        ("x" * 401, "400 characters"),
        ("+".join("abcdfghijklmn"), "12 inputs"),
        ("+".join("x" * 200), "80 edges"),
        ("(" * 150 + "x" + ")" * 150, "50 pairs"),
    ],
    ids=lambda text: text[:16],
)
def test_a_bad_expression_gets_a_message(expression, words):
    assert words in ask(expression)["error"]


@pytest.mark.parametrize(
    ("expression", "slopes"),
    [
        ("w·x + b", {"w": 2, "x": 1, "b": 1}),
        ("π*x", {"x": math.pi}),
        ("x² + y⁻¹", {"x": 2, "y": -0.25}),
        ("x×y ÷ 4", {"x": 0.5, "y": 0.25}),
        ("eˣ", {"x": math.e}),
        ("√x \N{EN DASH} ½*y", {"x": 0.5, "y": -0.5}),
        ("ln(x) + σ(y - 2)", {"x": 1, "y": 0.25}),
        ("√(x₀) − x₁¹⁰", {"x0": 0.5, "x1": -5120}),
        ("where(x ≤ 1, 3⋅x, 0)", {"x": 3}),
        ("cost = sinh(logit); cost", {"logit": math.cosh(1)}),
    ],
)
def test_what_textbooks_write(expression, slopes):
    assert column(ask(expression), "slope") == pytest.approx(slopes)


def test_an_input_that_was_given_a_value_may_have_any_name():
    assert column(ask("step * cost", step=2, cost=3), "slope") == {"step": 3, "cost": 2}
