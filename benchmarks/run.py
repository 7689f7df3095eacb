"""Time the headline workloads beside the peers.

    python -m benchmarks.run [ROW ...] [--write]

`--write` puts the table and the chart into docs/performance.md.
"""

from __future__ import annotations

import argparse
import functools
import os
import platform
import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import batches as per_sample
from benchmarks import convolution, fitting, loops, scalars, second_order, steps
from benchmarks.timing import OURS, Contestants, best_peer, first_calls, race, shown

ROOT = Path(__file__).parent.parent
SMALL = steps.Work((2, 16, 16, 1), 100), steps.Work((8, 32, 32, 1), 32)
MEDIUM, LARGE = steps.Work((64, 128, 10), 64), steps.Work((784, 512, 10), 128, "float32")


class Row(NamedTuple):
    number: int
    work: str
    must: float
    aim: float | None
    contestants: Callable[[], Contestants] | None  # None for the row that measures memory
    steps: int = 1  # that one call takes


def new_processes() -> Contestants:
    def run(library: str) -> float:
        command = [sys.executable, "-m", "benchmarks.first_step", library]
        return float(subprocess.check_output(command, cwd=ROOT))

    np.testing.assert_allclose(run("stepgrad"), run("jax"))
    return {OURS: lambda: run("stepgrad"), "JAX": lambda: run("jax")}


def rows() -> Iterator[Row]:
    def named(work: steps.Work) -> str:
        return str(work).partition(",")[0]

    def step(work: steps.Work, compiled: bool, peers: str) -> Callable[[], Contestants]:
        return functools.partial(steps.step_contestants, work, compiled, peers)

    yield Row(1, "15-op `Value` expression", 1.5, 4, scalars.eager_expression)
    yield Row(2, "scalar MLP 2-16-16-1 × 100", 25, 100, scalars.eager_mlp)
    yield Row(3, "memory per scalar node", 2.2, 4, None)
    yield Row(4, "row 1 under `jit`", 6, 10, scalars.compiled_expression)
    yield Row(5, "row 2 under `jit`", 2.5, 4, scalars.compiled_mlp)
    for work in SMALL:
        yield Row(6, f"eager step, {named(work)}", 2, 4, step(work, False, "torch"))
    for work in SMALL:
        yield Row(7, f"`jit` step, {named(work)}", 3.5, 8, step(work, True, "jax"))
    for run in (20_000, 2_000):
        for work, batches in zip(SMALL, (1, 32), strict=True):
            epochs, name = run // batches, f"step inside `nn.fit` of {run:,} steps, {named(work)}"
            fit = functools.partial(steps.fit_contestants, work, batches, epochs)
            yield Row(8, name, 1.8, 3, fit, batches * epochs)
    yield Row(9, f"`jit` step, {named(MEDIUM)}", 2, 4, step(MEDIUM, True, "jax"))
    yield Row(10, f"`jit` step, {named(LARGE)}, float32", 1, None, step(LARGE, True, "jax torch"))
    yield Row(11, "new process to first compiled step", 3, 8, new_processes)
    yield from (Row(*row) for row in second_order.ROWS)
    yield from (Row(*row) for row in loops.ROWS)
    yield from (Row(*row) for row in per_sample.ROWS)
    yield from (Row(*row) for row in convolution.ROWS)
    yield from (Row(*row) for row in fitting.ROWS)
    for name, contestants in scalars.CHAINS.items():
        yield Row(25, f"a chain of `Value`s {name}", 1.5, 3, contestants)


class Measured(NamedTuple):
    row: Row
    peer: str
    ratio: float
    line: str


def measure(row: Row) -> Measured:
    first = ""
    if row.contestants is None:
        figures, show = scalars.bytes_per_node(), "{:.0f} B".format
        peer, ratio = best_peer(figures)
    else:
        first_calls.clear()
        figures = {name: time / row.steps for name, time in race(row.contestants()).items()}
        show, (peer, ratio) = shown, best_peer(figures)
        if OURS in first_calls:
            first = f"{shown(first_calls[OURS])} / {shown(first_calls[peer])}"
    cells = [row.number, row.work, show(figures[OURS]), f"{peer}: {show(figures[peer])}"]
    cells += [f"**{ratio:.2f}**" + " (short)" * (ratio < row.must), row.must, row.aim or "", first]
    return Measured(row, peer, ratio, "| " + " | ".join(map(str, cells)) + " |")


def means(results: list[Measured]) -> Iterator[Measured]:
    """The lines that sum up row 18."""
    for work, lines, must, aim in loops.MEANS:
        ratio = statistics.geometric_mean(result.ratio for result in results[lines])
        shown_ratio = f"**{ratio:.2f}**" + " (short)" * (ratio < must)
        line = f"| 18 | {work} | | JAX | {shown_ratio} | {must} | {aim} | |"
        yield Measured(Row(18, work, must, aim, None), "JAX", ratio, line)


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    libraries = "numpy", "llvmlite", "torch", "jax", "optax", "optimistix", "casadi", "scipy"
    return (
        f"{named[1] if named else platform.processor()}, {os.cpu_count()} cores, "
        f"{platform.system()}; Python {platform.python_version()}, "
        + ", ".join(f"{name} {version(name)}" for name in libraries)
    )


def chart(results: list[Measured], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 0.25 * len(results) + 1), layout="constrained")
    axes, places = figure.subplots(), range(len(results))
    bars = axes.barh(places, [r.ratio - 1 for r in results], left=1, color="#4477aa")
    axes.bar_label(
        bars, [f"{r.ratio:.1f}× {r.peer.partition(' (')[0]}" for r in results], padding=4
    )
    axes.set_yticks(places, [f"{r.row.number}. {r.row.work}".replace("`", "") for r in results])
    axes.set(xscale="log", xlim=(0.1, 400), xlabel="the fastest peer's time over stepgrad's")
    axes.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20, 50, 100], map(str, ticks))
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.invert_yaxis()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int)
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    if options.write and options.rows:
        parser.error("--write needs all the rows")
    lines = [
        "| # | Work | stepgrad | Fastest peer | Ratio | Must | Aim | First call: ours / peer's |"
    ]
    lines.append("|---" * 8 + "|")
    print(*lines, sep="\n")
    results = []
    for row in rows():
        if row.number in options.rows or not options.rows:
            results.append(measure(row))
            print(results[-1].line, flush=True)
            if row.work == loops.ROWS[-1][1]:
                results += means([result for result in results if result.row.number == 18])
                print(results[-2].line, results[-1].line, sep="\n")
    if options.write:
        page = ROOT / "docs" / "performance.md"
        table = "\n".join([*lines, *(r.line for r in results), "", f"Measured on {machine()}."])
        before, _, after = re.split(r"<!-- table -->|<!-- end -->", page.read_text("utf-8"))
        page.write_text(f"{before}<!-- table -->\n{table}\n<!-- end -->{after}", "utf-8")
        chart(results, ROOT / "docs" / "images" / "performance.png")


if __name__ == "__main__":
    main()
