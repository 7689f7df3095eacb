"""Wall time to solve XOR: our NEAT beside neat-python, with one fitness and one test of success.

    python -m benchmarks.evolution_peer [--seeds 20]

neat-python runs with the settings of its own XOR example. The two take turns, seed by seed. Each
has a population of 150 and 300 generations; the time of a run that fails still counts.
"""

import argparse
import configparser
import sys
import tempfile
import time
from pathlib import Path

import neat
import numpy as np

from benchmarks import evolution_tasks as tasks
from nn import evolve

GENERATIONS = 300


def peer_config():
    genome = {"num_inputs": 2, "num_hidden": 0, "num_outputs": 1, "feed_forward": True}
    genome |= {"initial_connection": "full_direct", "enabled_default": True}
    genome |= {"conn_add_prob": 0.5, "conn_delete_prob": 0.5, "enabled_mutate_rate": 0.01}
    genome |= {"node_add_prob": 0.2, "node_delete_prob": 0.2}
    genome |= {"compatibility_disjoint_coefficient": 1, "compatibility_weight_coefficient": 0.5}
    for gene, choice in (("activation", "sigmoid"), ("aggregation", "sum")):
        genome |= {f"{gene}_default": choice, f"{gene}_options": choice, f"{gene}_mutate_rate": 0}
    keys = "init_mean", "init_stdev", "mutate_power", "mutate_rate", "replace_rate"
    for gene, numbers in {
        "bias": (0, 1, 0.5, 0.7, 0.1),
        "weight": (0, 1, 0.5, 0.8, 0.1),
        "response": (1, 0, 0, 0, 0),
    }.items():
        genome |= {f"{gene}_{key}": number for key, number in zip(keys, numbers, strict=True)}
        genome |= {f"{gene}_min_value": -30, f"{gene}_max_value": 30}
    run = {"pop_size": 150, "fitness_criterion": "max", "fitness_threshold": tasks.XOR_SOLVED}
    settings = configparser.ConfigParser()
    settings["NEAT"] = run | {"reset_on_extinction": False, "no_fitness_termination": False}
    settings["DefaultGenome"] = genome
    settings["DefaultSpeciesSet"] = {"compatibility_threshold": 3}
    settings["DefaultStagnation"] = {
        "species_fitness_func": "max",
        "max_stagnation": 20,
        "species_elitism": 2,
    }
    settings["DefaultReproduction"] = {"elitism": 2, "survival_threshold": 0.2}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "xor.ini")
        with path.open("w") as file:
            settings.write(file)
        parts = neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
        return neat.Config(neat.DefaultGenome, *parts, str(path))


def theirs(seed, config):
    evaluations = 0

    def score(genomes, config):
        nonlocal evaluations
        for _, genome in genomes:
            net = neat.nn.FeedForwardNetwork.create(genome, config)
            genome.fitness = tasks.xor_score([net.activate(row)[0] for row in tasks.XOR_ROWS])
            evaluations += 1

    best = neat.Population(config, seed=seed).run(score, GENERATIONS)
    return best.fitness >= tasks.XOR_SOLVED, evaluations


def ours(seed, config):
    settings = {"target": tasks.XOR_SOLVED, "generations": GENERATIONS, "progress": False}
    result = evolve.neat(tasks.xor, 2, 1, seed=seed, **settings)
    return result.solved, result.evaluations


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=20)
    seeds = parser.parse_args().seeds
    runs = {"stepgrad": [], "neat-python": []}
    for seed in range(seeds):
        for solve, rows in zip((ours, theirs), runs.values(), strict=True):
            config, start = peer_config(), time.perf_counter()
            rows.append((*solve(seed, config), time.perf_counter() - start))
    seconds = {}
    for name, rows in runs.items():
        solved, evaluations, seconds[name] = np.sum(rows, axis=0)
        print(
            f"{name:12} solved {solved:.0f} of {seeds}, in {evaluations / seeds:,.0f} evaluations, "
            f"{seconds[name]:.1f} s, {1e6 * seconds[name] / evaluations:.0f} µs per evaluation"
        )
    ratio = seconds["stepgrad"] / seconds["neat-python"]
    print(f"ratio of wall times: {ratio:.2f} (the goal is at most 0.5)")
    sys.exit(0 if ratio <= 0.5 else 1)
