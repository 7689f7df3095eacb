"""`python -m autograd "(x + y) * z" x=-2 y=5 z=-4`: backpropagation from a shell."""

from __future__ import annotations

import argparse
import io
import sys
from collections.abc import Sequence

from autograd.graph.node import Node
from autograd.show.expression import FUNCTIONS, build
from autograd.show.pictures.drawing import draw
from autograd.show.render import FORMATS, format_of
from autograd.show.stepping.stepper import STEPPER_FORMATS, Stepper


def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    given = sys.argv[1:] if arguments is None else arguments
    # argparse would take "-x**2" for an option, but not with a space in front.
    options = parser.parse_intermixed_args([x if _is_option(x) else _shielded(x) for x in given])
    try:
        result = build(options.expression, _values(options.values))
        _show(result, options.output, options.quiz, options.wrt)
    except (ValueError, OSError) as error:
        parser.error(str(error))


def _show(result: Node, path: str | None, quiz: bool, wrt: str | None) -> None:
    format = None if path is None else format_of(path, STEPPER_FORMATS)
    if quiz and format not in ("html", "tex", *FORMATS):
        raise ValueError("--quiz needs a page or a picture to go in: add -o quiz.html")
    if path is None:
        print(Stepper(result, wrt=wrt))
    elif format != "html" and quiz:
        Stepper(result, wrt=wrt).worksheet().save(path)
    elif format in FORMATS and wrt is None:
        draw(result).save(path)
    else:
        Stepper(result, wrt=wrt, quiz=quiz).save(path)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m autograd",
        description="Differentiate an expression, and print the steps or save a picture.",
        epilog=f"Functions: {', '.join(FUNCTIONS)}. Constants: pi, e.",
    )
    parser.add_argument("expression", help='such as "(x + y) * z" or "q = x + y; f = q * z"')
    parser.add_argument("values", nargs="*", metavar="name=value", help="such as x=-2")
    endings = " ".join(f".{format}" for format in STEPPER_FORMATS)
    parser.add_argument("-o", "--output", metavar="FILE", help=f"save as one of {endings}")
    parser.add_argument(
        "--quiz", action="store_true", help="hide the gradients in a page or picture"
    )
    parser.add_argument("--wrt", metavar="NAME", help="use forward mode, by this variable")
    return parser


def _is_option(argument: str) -> bool:
    return argument in ("-o", "-h") or (argument.startswith("--") and argument[2:3].isalpha())


def _shielded(argument: str) -> str:
    return f" {argument}" if argument.startswith("-") else argument


def _values(assignments: Sequence[str]) -> dict[str, float]:
    values: dict[str, float] = {}
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.partition("="))
        if name in values:
            raise ValueError(f"{name} is given twice")
        try:
            values[name] = float(text.replace("−", "-"))
        except ValueError:
            raise ValueError(
                f"{assignment.strip()!r} should be a name and a number, as in x=-2"
            ) from None
    return values


if __name__ == "__main__":
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a pipe on Windows would fail at the first ∂
    main()
