"""Machine code and the process around it: signals, limits on threads, and no compiler at all."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from autograd import Tensor, jit, scan, while_loop


def printed(script, **environment):
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, env=os.environ | environment, timeout=120, text=True)


@pytest.fixture
def after_some_work():
    """Run a handler every 0.3 s of processor time, as a Ctrl-C would run Python's own."""
    if not hasattr(signal, "setitimer"):
        pytest.skip("needs setitimer")

    def start(handler, again=0.3):
        signal.signal(signal.SIGVTALRM, handler)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.3, again)

    yield start
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, signal.SIG_DFL)


@pytest.mark.parametrize("work", [np.sinh, lambda x: x @ x])
def test_ctrl_c_ends_a_scan_that_would_take_hours(after_some_work, work):
    x = np.full((300, 300), 0.5)
    fast = jit(lambda x: work(x).sum())
    before = fast(x)
    after_some_work(signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        fast.scan(np.broadcast_to(x, (10**7, 300, 300)))
    assert list(fast.scan(np.stack([x] * 6))) == [before] * 6


def endless(x):
    """It ends at once for a negative x, and otherwise never."""
    return while_loop(lambda x: np.max(x) > 0, lambda x: np.sin(x) + 1, x)


@pytest.mark.parametrize("size", [1, 500], ids=["in registers", "on the tape"])
@pytest.mark.parametrize("is_traced", [False, True])
@pytest.mark.parametrize(
    "loop", [endless, lambda x: scan(lambda c, _: (endless(c), None), x, length=3)[0]]
)
def test_ctrl_c_ends_an_endless_loop(after_some_work, loop, size, is_traced):
    fast, x = jit(loop), np.ones(size)
    if is_traced:
        fast(-x)
    after_some_work(signal.default_int_handler, again=0)
    with pytest.raises(KeyboardInterrupt):
        fast(x)
    assert list(fast(-x)) == list(-x)


def test_a_handler_that_does_not_raise_lets_the_scan_go_on(after_some_work):
    x, seen = np.full(10_000, 0.5), []
    fast = jit(lambda x: np.sinh(x).sum())
    fast(x)

    def handler(number, frame):
        seen.append(fast(x))
        if len(seen) == 2:
            raise TimeoutError

    after_some_work(handler)
    with pytest.raises(TimeoutError):
        fast.scan(np.broadcast_to(x, (10**8, 10_000)))
    assert seen == [fast(x)] * 2


NO_COMPILER = {
    "no llvmlite": "import sys; sys.modules['llvmlite'] = None",
    "no executable memory": """
import ctypes, sys
if sys.platform != "linux" or ctypes.CDLL(None).prctl(65, 1, 0, 0, 0):
    sys.exit(print("skip"))
""",
}


@pytest.mark.parametrize("lack", NO_COMPILER)
def test_without_machine_code_everything_runs_uncompiled(lack):
    script = """
import warnings, numpy as np, autograd, nn, optim
warnings.simplefilter("error")
square = autograd.jit(lambda x: (x * x).sum(), quiet=True)
assert list(square.scan(np.ones((9, 2)))) == [2] * 9
assert "no machine code" in square.eager_reason

x = np.linspace(-1, 1, 300)[:, None]
model = nn.Sequential(nn.Linear(1, 128), nn.Tanh(), nn.Linear(128, 1))
losses = nn.fit(model, x, x**2, epochs=30).loss
assert losses[-1] < losses[0]

w = autograd.Tensor([0.0, 1.0])
adam = optim.Adam([w], lr=0.05)
for _ in range(3000):
    adam.step(lambda: ((w - 3) ** 2).sum())
assert np.allclose(w.data, 3, atol=0.01)

valley = lambda p: (100 * (p[1:] - p[:-1] ** 2) ** 2 + (1 - p[:-1]) ** 2).sum()
assert np.allclose(optim.minimize(valley, np.zeros(20)).x, 1, atol=1e-4)
print("done")
"""
    last = printed(NO_COMPILER[lack] + script).split()[-1]
    if last == "skip":
        pytest.skip("this system cannot deny executable memory")
    assert last == "done"


@pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="needs two cores")
def test_threadpool_limits_bind_the_helper_threads():
    script = """
import threading, numpy as np, autograd, threadpoolctl
from autograd.jit.native import threads
fast, x = autograd.jit(lambda x: np.tanh(x @ x).sum()), np.ones((300, 300))
def report():
    print(fast(x), threading.active_count() - 1, threads._board[threads.ALLOWED])
for limit in (1, 2, 1):
    with threadpoolctl.threadpool_limits(limit):
        report()
"""
    lines = printed(script, OMP_NUM_THREADS="2").splitlines()
    assert lines == ["90000.0 0 0", "90000.0 1 1", "90000.0 1 0"]


def test_an_interrupted_scan_keeps_the_steps_that_it_took(after_some_work):
    count, twice = Tensor(np.zeros(2)), Tensor(np.zeros(2))

    @jit
    def step(x):
        count.data += 1
        twice.data += 2
        return np.sinh(x).sum()

    step(np.ones(10_000))
    after_some_work(signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        step.scan(np.broadcast_to(np.ones(10_000), (10**8, 10_000)))
    assert count.data[0] > 10 and list(twice.data) == list(2 * count.data)
