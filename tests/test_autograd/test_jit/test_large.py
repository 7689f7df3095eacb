"""Work that is shared among threads, and the large ops of an eager loop."""

import copy
import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import optim
from autograd import Tensor, jit
from autograd.jit.program import plan


def is_shared(fast):
    from autograd.jit.native.threads import share

    return share in fast._replays[0].executable.code


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(300_007,), (613, 509), (3, 99_991), (99_991, 3), (9, 67, 523)])
def test_loops_in_pieces_cover_every_entry_once(compiled, shape, dtype):
    def f(x):
        y = x * 2 + x[..., ::-1]
        axes = [None, *range(x.ndim)]
        return [y, *(y.sum(axis) for axis in axes), y.max(0), y.T.min(-1), (y > -12).all()]

    x = np.random.default_rng(0).integers(-4, 5, shape).astype(dtype)
    fast = compiled(f)
    for got, want in zip(fast(x), f(x), strict=True):
        assert_array_equal(got, want, strict=True)
    assert is_shared(fast)


@pytest.mark.parametrize("by_blas", [False, True])
def test_batches_of_large_products(compiled, monkeypatch, by_blas):
    monkeypatch.setattr(plan, "BLAS_FROM", 1000 if by_blas else plan.BLAS_FROM)
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-4, 5, shape) * 1.0 for shape in [(2, 131, 290), (2, 77, 290)])

    def f(a, b):
        return [a @ b.swapaxes(1, 2), a[:, ::-1] @ b[0].T, a[0].T @ a[:, :, ::2]]

    for got, want in zip(compiled(f)(a, b), f(a, b), strict=True):
        assert_array_equal(got, want)


def large(x):
    return np.tanh(x @ x.T).sum()


def test_callers_in_several_threads_get_the_same_bits(compiled):
    fast, xs = compiled(large), list(np.random.default_rng(0).normal(size=(60, 200, 90)))
    alone = [fast(x) for x in xs]
    assert_allclose(alone, [large(x) for x in xs], atol=1e-9)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fast, xs)) == alone
    assert is_shared(fast)


def test_one_thread_gets_the_same_bits_and_a_busy_process_exits():
    script = """
import threading, numpy as np, autograd
fast, x = autograd.jit(lambda x: np.tanh(x @ x.T).sum()), np.sin(np.arange(9e4)).reshape(300, 300)
print(fast(x).hex())
threading.Thread(target=lambda: [fast(x) for _ in range(10**9)], daemon=True).start()
"""
    names = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"
    environments = [os.environ | dict.fromkeys(names, count) for count in "12"]
    command = [sys.executable, "-c", script]
    one, two = (subprocess.check_output(command, env=env, timeout=60) for env in environments)
    assert one == two


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_shared_work_after_a_fork():
    fast, x = jit(large), np.random.default_rng(0).normal(size=(200, 90))
    before = fast(x)

    def child():
        assert fast(x) == before

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(60)
    assert (process.exitcode, fast(x)) == (0, before)


AWKWARD_MOMENTS = {
    "no thread can start": """
def refuse(thread):
    raise RuntimeError("can't start new thread")
threading.Thread.start = refuse
check()
""",
    "a fork in an exit handler": """
atexit.register(in_child, check)
check()
""",
    "a fork while another thread draws": """
noisy = autograd.jit(lambda x: np.tanh(x * autograd.random.uniform(x.shape) @ x).sum())
noisy(x)
threading.Thread(target=lambda: [noisy(x) for _ in range(10**9)], daemon=True).start()
time.sleep(0.05)
in_child(lambda: (autograd.random.uniform(), check()))
""",
}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("moment", AWKWARD_MOMENTS)
def test_shared_work_at_an_awkward_moment(moment):
    if "exit" in moment and sys.version_info[:2] == (3, 12):
        pytest.skip("early releases of 3.12 refuse to fork in an exit handler")
    script = """
import atexit, os, signal, threading, time, numpy as np, autograd
fast, x = autograd.jit(lambda x: (x @ x).sum()), np.ones((300, 300))
def check():
    print(fast(x), flush=True)
def in_child(work):
    if not os.fork():
        signal.alarm(30)
        work()
        os._exit(0)
    os.wait()
"""
    command = [sys.executable, "-c", script + AWKWARD_MOMENTS[moment]]
    printed = subprocess.check_output(command, timeout=60).split()
    assert [*map(float, printed)] == [300**3] * (1 + ("exit" in moment))


def test_the_update_that_compiles_itself_keeps_every_bit_and_can_be_copied():
    def run(after, clone):
        w = Tensor(np.linspace(-1, 1, 50))
        opt = optim.Adam([w], lr=0.1)
        opt._compiled_move = jit(type(opt)._move, after=after)
        for step in range(12):
            if step == 6:
                w, opt = clone((w, opt))
            opt.step(lambda w=w: ((w - 0.3) ** 4).sum())
        assert bool(opt._compiled_move._replays) == (after < 12)
        return w.data

    for clone in (copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))):
        assert_array_equal(run(2, clone), run(99, lambda x: x))
