import dataclasses
import functools
import itertools
import math
import multiprocessing
import random
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.integrate import solve_ivp

import nn
import optim
from benchmarks import evolution_tasks as tasks
from nn import evolve
from nn.evolve.genome import BIAS, Genome, minimal_genome
from nn.evolve.gnarl import _random_wiring
from nn.evolve.judge import REPEATS
from nn.evolve.sane import _breed_blueprints
from nn.topology.activations import NAMED

SUBSTRATE = evolve.Substrate(evolve.grid(2), evolve.grid(3), evolve.grid(1), biases=True)
METHODS = {
    "neat": functools.partial(evolve.neat, n_in=2, n_out=1),
    "hyperneat": functools.partial(evolve.hyperneat, substrate=SUBSTRATE),
    "sane": functools.partial(evolve.sane, n_in=2, n_out=1, neurons=60, hidden=3),
    "gnarl": functools.partial(evolve.gnarl, n_in=2, n_out=1, recurrent=True),
}


@pytest.fixture(params=METHODS)
def method(request):
    return functools.partial(METHODS[request.param], population=20, generations=6, progress=False)


def closeness(net):
    """Always negative."""
    return -1 - float(abs(net.predict(tasks.XOR_ROWS)[:, 0] - [0.1, 0.4, 0.6, 0.9]).sum())


def outcome(result):
    return result.best.synapses, result.fitness, result.evaluations, result.history.curves


# What the methods share.


def test_the_result_is_the_best_network_that_was_scored(method):
    scores = []
    result = method(lambda net: scores.append(closeness(net)) or scores[-1], generations=25)
    assert result.fitness == max(scores) == closeness(result.best) == max(result.history["best"])
    assert result.evaluations == len(scores) == result.history["evaluations"][-1]
    assert result.history.epochs == 25 and not result.solved
    assert result.history.plot(ax=Figure().subplots()).get_xlabel() == "generation"


def test_a_count_may_be_a_whole_float(method):
    assert outcome(method(closeness, population=2e1, generations=6.0)) == outcome(method(closeness))


def test_selection_drives_the_outputs_up(method):
    def height(net):
        return float(net.predict(tasks.XOR_ROWS).sum()) - 100

    medians = method(height, generations=25).history["median"]
    assert medians[-1] > medians[0] + 0.5


def test_the_seed_alone_decides_the_run(method):
    def meddling(net):
        random.seed(), random.random()
        return closeness(net)

    assert outcome(method(closeness, seed=3)) == outcome(method(meddling, seed=3))
    assert outcome(method(closeness, seed=3)) != outcome(method(closeness, seed=4))
    assert outcome(method(closeness, seed=None)) != outcome(method(closeness, seed=None))


def test_it_stops_at_the_first_network_to_reach_the_target(method):
    seen = {}
    result = method(lambda net: seen.setdefault(repr(net.synapses), len(seen) + 1), target=27)
    assert (result.solved, len(seen), result.fitness) == (True, 27, 27)


def with_noise(fitness, spread):
    rng = random.Random(0)
    return lambda net: fitness(net) + rng.gauss(0, spread)


def nearness(net):
    """At most 0, and within every method's reach."""
    return -abs(float(net.predict([[1.0, 1.0]])[0, 0]) - 0.8)


def test_noise_does_not_pass_for_a_solution(method):
    result = method(with_noise(lambda net: nearness(net) - 0.05, 0.1), target=-0.02, generations=30)
    assert not result.solved and "noisy" in result.message
    assert result.fitness == pytest.approx(nearness(result.best) - 0.05, abs=0.08)


def test_a_noisy_fitness_is_solved_by_a_network_that_is_truly_good(method):
    result = method(with_noise(nearness, 0.1), target=-0.06, generations=100)
    assert result.solved and nearness(result.best) >= -0.06


def test_a_game_of_chance_is_not_won_by_luck(method):
    rng = random.Random(0)
    result = method(lambda net: rng.random() < 0.3, target=1, generations=20)
    assert not result.solved and result.fitness < 0.7


def test_without_a_target_noise_does_not_flatter_the_result(method):
    result = method(with_noise(nearness, 0.1), generations=30)
    assert nearness(result.best) > -0.07
    assert result.fitness == pytest.approx(nearness(result.best), abs=0.08)


def test_an_executor_changes_nothing(method):
    target = method(closeness).fitness
    with ThreadPoolExecutor(2) as pool:
        threaded = method(closeness, target=target, executor=pool)
    assert outcome(threaded) == outcome(method(closeness, target=target))


def test_processes_give_the_same_results():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for method in METHODS.values():
            run = functools.partial(method, tasks.xor, population=20, generations=3, progress=False)
            assert outcome(run(executor=pool)) == outcome(run())


def test_ctrl_c_returns_the_best_so_far(method):
    scores = []

    def fitness(net):
        if len(scores) == 25:
            raise KeyboardInterrupt
        scores.append(closeness(net))
        return scores[-1]

    result = method(fitness)
    assert (result.message, result.evaluations) == ("interrupted", 25)
    assert closeness(result.best) == max(scores)
    with pytest.raises(KeyboardInterrupt):  # with nothing scored, there is nothing to return
        method(fitness)


@dataclasses.dataclass(frozen=True)
class FrozenError(Exception):
    code: int


@pytest.mark.parametrize(
    ("mishap", "raised"),
    [
        (ZeroDivisionError, ZeroDivisionError),
        (SystemExit, SystemExit),
        (FrozenError, FrozenError),
        (math.nan, ValueError),
        (None, TypeError),
    ],
)
@pytest.mark.parametrize("calls", [3, 25])
@pytest.mark.parametrize("pooled", [False, True])
def test_an_error_carries_the_best_so_far(method, mishap, raised, calls, pooled):
    scores = []

    def fitness(net):
        if len(scores) < calls:
            scores.append(closeness(net))
            return scores[-1]
        if mishap is raised:
            raise mishap(3)
        return mishap

    with ThreadPoolExecutor(1) as pool, pytest.raises(raised) as caught:
        method(fitness, executor=pool if pooled else None)
    result = caught.value.result
    assert closeness(result.best) == result.fitness == max(scores)
    assert result.evaluations == calls and not result.solved
    assert (result.cppn is not None) == (method.func is evolve.hyperneat)
    assert ".result.best" in caught.value.__notes__[-1]
    with pytest.raises(raised) as caught:
        method(fitness)
    assert caught.value.result is None


@pytest.mark.parametrize("target", [None, 1])
@pytest.mark.parametrize("score", [0, -3.0, -math.inf, False, np.zeros(1)])
def test_equal_fitness_keeps_the_population_alive(method, score, target):
    result = method(lambda net: score, generations=18, population=6, target=target)
    assert result.fitness == score and result.history.epochs == 18
    assert min(np.diff(result.history["evaluations"])) >= 3


def test_fitness_may_be_a_node(method):
    result = method(lambda net: -nn.mse_loss(net(tasks.XOR_ROWS), tasks.XOR_ANSWERS), generations=1)
    assert result.fitness == pytest.approx(
        -nn.mse_loss(result.best.predict(tasks.XOR_ROWS), tasks.XOR_ANSWERS)
    )


def test_bad_fitness_and_settings_are_named(method):
    with pytest.raises(ValueError, match="NaN in generation 1"):
        method(lambda net: math.nan)
    for score in (None, "3", [1.0, 2.0]):
        with pytest.raises(TypeError, match="must return one number"):
            method(lambda net, score=score: score)
    bad = {"population": 1, "generations": 0, "target": math.nan, "seed": 0.5, "activation": "?"}
    for name, value in bad.items():
        with pytest.raises(ValueError, match=name):
            method(closeness, **{name: value})


def test_progress_is_shown_unless_turned_off(method, capsys):
    method(closeness)
    assert capsys.readouterr().err == ""
    method(closeness, progress=True)
    assert "6/6" in capsys.readouterr().err


@pytest.mark.parametrize(
    "method",
    [
        functools.partial(evolve.neat, n_in=2, n_out=2, add_neuron=0.4, add_link=0.9),
        functools.partial(evolve.neat, n_in=2, n_out=2, add_neuron=0.4, recurrent=True),
        functools.partial(evolve.sane, n_in=2, n_out=2, neurons=30),
        functools.partial(evolve.gnarl, n_in=2, n_out=2, recurrent=True),
        functools.partial(evolve.gnarl, n_in=2, n_out=2, recurrent=False),
        METHODS["hyperneat"],
    ],
)
def test_evolved_wiring_passes_the_constructors_checks(method):
    def fitness(net):
        parts = net.neurons, net.inputs, net.outputs, net.synapses, net.biases
        checked = nn.Network(*parts, recurrent=net.recurrent)
        assert np.allclose(checked.predict(tasks.XOR_ROWS), net.predict(tasks.XOR_ROWS))
        return len(net.synapses)

    history = method(fitness, population=15, generations=20, progress=False).history
    assert history["synapses"][-1] >= history["synapses"][0]


# NEAT


def genome(weights):
    hidden = {target for _, target in weights}
    return Genome(1, 1, False, dict.fromkeys([1, *hidden], NAMED["tanh"]), weights, set())


def test_distance_and_crossover_align_genes_by_origin():
    fitter = genome({(0, 1): 1.0, (BIAS, 1): 0.0, (0, 2): 5.0, (2, 1): 6.0})
    weaker = genome({(BIAS, 1): 1.0, (0, 1): 4.0, (0, 3): 7.0})
    assert fitter.distance(weaker, 0.4) == pytest.approx(3 + 0.4 * (3 + 1) / 2)
    children = [fitter.cross(weaker, random.Random(seed)).weights for seed in range(30)]
    assert all(child.keys() == fitter.weights.keys() and child[0, 2] == 5 for child in children)
    assert {child[0, 1] for child in children} == {1.0, 2.5, 4.0}


def test_the_same_split_gets_the_same_neuron_in_every_genome():
    rng, numbers = random.Random(0), {}
    first, second = (minimal_genome(1, 1, NAMED["linear"], False, rng) for _ in range(2))
    before = first.network().predict([2.0])
    for each in (first, second):
        each.add_neuron(NAMED["linear"], numbers, rng)
    assert first.weights.keys() == second.weights.keys() and first.disabled == {(0, 1)}
    assert first.network().predict([2.0]) == pytest.approx(before)


@pytest.mark.parametrize("seed", range(3))
def test_neat_solves_xor(seed):
    result = evolve.neat(tasks.xor, 2, 1, target=16, generations=100, seed=seed, progress=False)
    assert result.best.predict(tasks.XOR_ROWS).round().ravel().tolist() == [0, 1, 1, 0]


def test_levenberg_marquardt_lowers_the_error_of_an_evolved_network():
    x, y = tasks.XOR_ROWS, tasks.XOR_ANSWERS
    net = evolve.neat(tasks.xor, 2, 1, target=16, progress=False).best
    evolved = nn.mse_loss(net.predict(x), y)
    nn.fit(net, x, y, optimizer=optim.LevenbergMarquardt(net.parameters()), progress=False)
    assert nn.mse_loss(net.predict(x), y) < evolved / 100


# The double pole


def test_the_pole_simulation_matches_scipy():
    def slope(t, s):
        return np.ravel([s[1::2], tasks.accelerations(2.0, *s[2:])], order="F")

    state = start = (0.1, -0.2, 0.07, 0.3, -0.05, 0.4)
    for _ in range(5):
        state = tasks.push(0.6, *state)
    exact = solve_ivp(slope, (0, 0.1), start, rtol=1e-10, atol=1e-12).y[:, -1]
    np.testing.assert_allclose(state, exact, atol=1e-5)


@pytest.mark.parametrize("method", [evolve.neat, evolve.sane])
def test_the_double_pole_stays_up_far_longer_than_at_first(method):
    fitness = functools.partial(tasks.double_pole, steps=200)
    result = method(fitness, 6, 1, target=200, generations=80, progress=False)
    assert result.solved and result.history["best"][0] < 100


@pytest.mark.parametrize("size, strangers", [(10, 0), (11, 1)])
def test_each_child_of_a_large_team_gets_a_random_member(size, strangers):
    blueprints = [[0] * size for _ in range(100)]
    _breed_blueprints(blueprints, list(range(100)), {}, 10**6, random.Random(0))
    assert np.median(np.count_nonzero(blueprints[60:], axis=1)) == strangers


# HyperNEAT


def test_the_substrate_paints_the_published_weights():
    cppn = nn.Network(
        {"o": "linear"}, ["p", "q", "q-p"], ["o"], [("p", "o", 0.1), ("q-p", "o", 0.5)]
    )
    net = evolve.Substrate([0.0, 1.0], [-1.0, 1.0]).network(cppn)
    # o is −0.5, 0.5, −0.9 and 0.1; the last is under the threshold.
    expected = [(0, 2, -3 * 0.3 / 0.8), (0, 3, 3 * 0.3 / 0.8), (1, 2, -3 * 0.7 / 0.8)]
    np.testing.assert_allclose(net.synapses, expected)


def test_bad_substrates_are_named():
    with pytest.raises(ValueError, match="equally many coordinates"):
        evolve.Substrate(evolve.grid(2, 2), evolve.grid(2))
    with pytest.raises(ValueError, match="the limit is"):
        evolve.Substrate(evolve.grid(60, 60), evolve.grid(60, 60))
    with pytest.raises(ValueError, match=r"result\.cppn"):
        SUBSTRATE.network(nn.Network({"y": "tanh"}, ["x"], ["y"], []))


def test_hyperneat_names_the_settings_that_a_substrate_rules_out():
    with pytest.raises(ValueError, match="no recurrent networks"):
        evolve.hyperneat(closeness, SUBSTRATE, recurrent=True)
    with pytest.raises(TypeError, match="give output_activation to Substrate"):
        evolve.hyperneat(closeness, SUBSTRATE, output_activation="tanh")
    assert evolve.hyperneat(closeness, SUBSTRATE, recurrent=False, generations=1, progress=False)


@pytest.mark.parametrize("share, least, most", [(0, 1, 1), (0.1, 25, 55), (1, 400, 400)])
def test_a_mutation_changes_a_share_of_the_weights(share, least, most):
    parent = minimal_genome(19, 20, NAMED["tanh"], False, rng := random.Random(0))
    child = parent.copy()
    child.mutate_weights(1.0, share, rng)
    assert least <= len(child.weights.items() - parent.weights.items()) <= most


def test_hyperneat_finds_boxes_and_carries_over_to_a_finer_grid():
    coarse, fine = (evolve.Substrate(*[evolve.grid(side, side)] * 2) for side in (11, 33))
    result = evolve.hyperneat(tasks.boxes, coarse, generations=12, progress=False)
    assert result.fitness > result.history["best"][0]
    assert tasks.box_distances(fine.network(result.cppn), 3).mean() < tasks.box_chance(3)


# GNARL


def test_gnarl_solves_xor_in_any_order_or_says_that_it_reads_a_sequence():
    def fitness(net):
        return -nn.mse_loss(net.predict(tasks.XOR_ROWS), tasks.XOR_ANSWERS)

    run = functools.partial(evolve.gnarl, fitness, 2, 1, target=-0.05, progress=False)
    best = run(recurrent=False).best
    assert [best.predict(row).round().item() for row in tasks.XOR_ROWS] == tasks.XOR_ANSWERS
    with pytest.warns(nn.TrainingWarning, match="as one sequence"):
        assert "recurrent=False" in run().message


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
def test_gnarl_finds_a_flip_flop_that_goes_on_working(seed):
    def trace(steps):
        events = np.random.default_rng(0).choice(3, steps, p=[0.6, 0.2, 0.2])
        held = itertools.accumulate(events, lambda old, new: new or old)
        return np.eye(3)[events, 1:], np.equal(list(held), 1)

    (x, y), (longer, wanted) = trace(60), trace(300)
    result = evolve.gnarl(
        lambda net: -nn.mse_loss(net.predict(x), y), 2, 1, target=-0.01, seed=seed, progress=False
    )
    assert result.solved and nn.accuracy(result.best.predict(longer), wanted) > 0.95


def test_a_target_that_is_near_leaves_gnarls_wiring_free_to_change():
    def fitness(net):  # a start far below the target, and then only new wiring gains
        return len(net.synapses) - 1e6 * (net.bias.data[0] < 0.5)

    assert evolve.gnarl(fitness, 1, 1, target=30, hidden=2, stagnation=300, progress=False).solved


def test_gnarl_starts_afresh_only_when_stuck_short_of_a_target():
    def sizes(fitness, target):
        settings = {"generations": 6, "population": 10, "stagnation": 2, "progress": False}
        history = evolve.gnarl(fitness, 1, 1, target=target, **settings).history
        return np.diff(history["evaluations"]).tolist()

    seen = {}
    assert sizes(lambda net: 0, target=1) == [5, 5, 10, 5, 5]
    assert sizes(lambda net: 0, target=None) == [5] * 5
    rising = sizes(lambda net: seen.setdefault(net, len(seen)), target=50)
    assert rising == [5 + REPEATS] * 2 + [5] * 3  # the first records are scored again


def test_what_gnarl_adds_leaves_behaviour_unchanged():
    rng, activations, grown = random.Random(0), (NAMED["tanh"], NAMED["sigmoid"]), 0
    for _ in range(300):
        parent = _random_wiring(2, 1, 4, rng)
        child = parent.child(1.0, 0.0, rng)
        if parent.weights.items() < child.weights.items():
            found, expected = (
                w.network(*activations).predict(tasks.XOR_ROWS) for w in (child, parent)
            )
            grown += 1
            np.testing.assert_allclose(found, expected)
    assert grown > 5


def test_the_tomita_strings_are_counted_once_and_balanced():
    _, members, weights = tasks.tomita_strings(2, 1, 4)
    assert weights[members].sum() == pytest.approx(0.5) and weights.sum() == pytest.approx(1)
    assert weights[0b1010].tolist() == pytest.approx([1 / 56 / 8, 1 / 4 / 4, 1 / 56 / 2, 1 / 4])


@pytest.mark.parametrize("language", [1, 2])
def test_gnarl_learns_a_tomita_language(language):
    fitness = functools.partial(tasks.tomita, language=language)
    result = evolve.gnarl(fitness, 1, 1, target=0.985, generations=600, progress=False)
    assert tasks.tomita_accuracy(result.best, language, longest=10) >= 0.95
