"""The evolutionary methods on their published tasks, with default settings and seeds 0, 1, ...

    python -m benchmarks.evolution xor pole-neat pole-sane boxes tomita polish

Each task prints what it measured, and whether that meets its goal. Counts and accuracies do not
depend on the machine's load. For wall time beside neat-python, see evolution_peer.py.
"""

import argparse
import functools
import sys

import numpy as np

import autograd
import nn
import optim
from benchmarks import evolution_tasks as tasks
from nn import evolve


def verdict(met, goal):
    print(f"  {'met' if met else 'MISSED'}: {goal}", flush=True)
    return met


def evaluations_to_solve(method, fitness, n_in, target, most, seeds):
    results = [
        method(fitness, n_in, 1, target=target, generations=1000, seed=seed, progress=False)
        for seed in range(seeds)
    ]
    counts, solved = [result.evaluations for result in results], sum(r.solved for r in results)
    hidden = np.mean([len(result.best.hidden) for result in results])
    print(
        f"  solved {solved} of {seeds}; evaluations: mean {np.mean(counts):,.0f}, "
        f"sd {np.std(counts):,.0f}, worst {max(counts):,}; hidden neurons: mean {hidden:.2f}"
    )
    return verdict(
        solved == seeds and np.mean(counts) <= most, f"all, in a mean of at most {most:,}"
    )


def xor(seeds=50):
    return evaluations_to_solve(evolve.neat, tasks.xor, 2, tasks.XOR_SOLVED, 7_000, seeds)


def pole(method, published, seeds=10):
    return evaluations_to_solve(
        method, tasks.double_pole, 6, tasks.POLE_SOLVED, 3 * published, seeds
    )


def boxes(seeds=10):
    coarse, fine = (evolve.Substrate(*[evolve.grid(side, side)] * 2) for side in (11, 33))
    chance, rows = tasks.box_chance(zoom=3), []
    for seed in range(seeds):
        run = functools.partial(evolve.hyperneat, substrate=coarse, seed=seed, progress=False)
        # The first generation does not depend on the fitness, so this finds its closest network.
        start = -run(lambda net: -tasks.box_distances(net).mean(), generations=1).fitness
        last = run(tasks.boxes, generations=60, target=tasks.BOXES_PERFECT)
        end = tasks.box_distances(last.best).mean()
        zoomed = tasks.box_distances(fine.network(last.cppn), zoom=3).mean()
        rows.append((start, end, zoomed))
        print(
            f"  seed {seed}: mean distance {start:.2f} -> {end:.2f} cells in {last.evaluations:,} "
            f"evaluations; at 33x33 {zoomed:.2f}, where chance is {chance:.2f}",
            flush=True,
        )
    starts, ends, zoomed = np.transpose(rows)
    print(f"  means: {starts.mean():.2f} -> {ends.mean():.2f}; at 33x33 {zoomed.mean():.2f}")
    met = (ends < starts / 2).all() and (zoomed < chance).all()
    return verdict(met, "every seed halves its first distance, and beats chance at 33x33")


def tomita(seeds=10):
    worst = 1.0
    for language in tasks.TOMITA:
        fitness = functools.partial(tasks.tomita, language=language)
        results = [
            evolve.gnarl(fitness, 1, 1, target=0.999, generations=1000, seed=seed, progress=False)
            for seed in range(seeds)
        ]
        accuracies = [tasks.tomita_accuracy(result.best, language) for result in results]
        worst = min(worst, *accuracies)
        print(
            f"  language {language}: {sum(r.solved for r in results)} of {seeds} hit the target, "
            f"mean {np.mean([r.evaluations for r in results]):,.0f} evaluations; balanced accuracy "
            f"on lengths 7 to 14: mean {np.mean(accuracies):.2%}, worst {min(accuracies):.2%}",
            flush=True,
        )
    return verdict(worst >= 0.95, "at least 95% for every seed")


def polish(seeds=10):
    x = np.linspace(-1, 1, 21)[:, None]
    y = np.sin(3 * x)

    def fitness(net):
        return -nn.mse_loss(net.predict(x), y)

    errors = []
    for seed in range(seeds):
        autograd.seed(seed)
        settings = {"activation": "tanh", "output_activation": "linear", "progress": False}
        net = evolve.neat(fitness, 1, 1, generations=40, seed=seed, **settings).best
        evolved = -fitness(net)
        optimizer = optim.LevenbergMarquardt(net.parameters())
        nn.fit(net, x, y, optimizer=optimizer, epochs=100, progress=False)
        errors.append((evolved, -fitness(net)))
    evolved, polished = np.transpose(errors)
    print(
        f"  median squared error: evolved {np.median(evolved):.2g}, then {np.median(polished):.2g}"
    )
    return verdict((polished < evolved).all(), "Levenberg-Marquardt lowers it for every seed")


TASKS = {
    "xor": xor,
    "pole-neat": functools.partial(pole, evolve.neat, 3_600),
    "pole-sane": functools.partial(pole, evolve.sane, 12_600),
    "boxes": boxes,
    "tomita": tomita,
    "polish": polish,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="+", choices=TASKS)
    parser.add_argument("--seeds", type=int, help="how many; by default 50 for xor, or else 10")
    arguments = parser.parse_args()
    all_met = True
    for name in arguments.tasks:
        print(name, flush=True)
        all_met &= bool(TASKS[name](arguments.seeds) if arguments.seeds else TASKS[name]())
    sys.exit(0 if all_met else 1)
