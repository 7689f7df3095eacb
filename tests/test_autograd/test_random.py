"""Threads and forked processes each draw numbers of their own."""

import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nn
import optim
from autograd import jit, random, seed


@pytest.fixture
def in_threads():
    """Run a function in four threads at once, which take turns very often."""
    interval, together = sys.getswitchinterval(), threading.Barrier(4)
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as pool:
        yield lambda f: list(pool.map(lambda i: (together.wait(), f(i))[1], range(4)))
    sys.setswitchinterval(interval)


def in_children(function, count=3):
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    for _ in range(count):
        child = context.Process(target=lambda: results.put(function()))
        child.start()
        child.join()
        assert child.exitcode == 0
    return [results.get() for _ in range(count)]


def first_weight():
    return nn.Linear(2, 2).weight.data[0, 0]


def test_a_seed_gives_numpys_numbers():
    seed(5)
    assert np.array_equal(random.uniform(4), np.random.default_rng(5).random(4))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_differ_unless_they_seed():
    compiled = jit(lambda x: x * random.uniform())
    compiled(1.0)
    for draw in (first_weight, lambda: compiled(1.0)):
        seed(0)
        children, own = in_children(draw), draw()
        assert len({*children, own}) == 4
        seed(0)
        assert draw() == own  # forking took nothing from the parent
        seed(0)
        assert in_children(draw) == children
    assert len(set(in_children(lambda: (seed(3), first_weight())[1]))) == 1


@pytest.mark.parametrize("compile", [False, True])
def test_seeded_fits_in_threads_equal_one_by_itself(in_threads, compile):
    x = random.normal((40, 2))

    def run(_):
        with random.seeded(0):
            model = nn.Sequential(nn.Linear(2, 4), nn.Dropout(0.3), nn.Linear(4, 1))
        opt = optim.SGD(model.parameters(), lr=0.01)
        options = {"epochs": 20, "batch_size": 8, "seed": 1, "compile": compile}
        return nn.fit(model, x, x[:, :1], optimizer=opt, **options).loss

    for losses in in_threads(run):
        np.testing.assert_allclose(losses, run(0), rtol=1e-12)


def test_threads_that_seed_do_not_disturb_each_other(in_threads):
    def run(i):
        seed(i)
        return [random.uniform() for _ in range(300)]

    for i, drawn in enumerate(in_threads(run)):
        assert drawn == list(np.random.default_rng(i).random(300))


def test_the_main_threads_seed_restarts_the_others(in_threads):
    def run():
        seed(0)
        return {*in_threads(lambda i: random.uniform()), random.uniform()}

    assert len(run()) == 5 and run() == run()


def test_a_seeded_block_ignores_the_main_threads_seed():
    inside, go_on = threading.Event(), threading.Event()

    def run():
        with random.seeded(1):
            inside.set()
            go_on.wait()
            return random.uniform()

    with ThreadPoolExecutor(1) as pool:
        drawn = pool.submit(run)
        inside.wait()
        seed(2)
        go_on.set()
        assert drawn.result() == np.random.default_rng(1).random()


def test_failed_guards_never_repeat_another_threads_draws(in_threads):
    @jit
    def draw(x):
        u = random.uniform()
        return u if u < x else -u

    drawn = np.abs(in_threads(lambda i: [draw(0.5) for _ in range(500)]))
    assert draw.eager_reason is None and len(np.unique(drawn)) == drawn.size
