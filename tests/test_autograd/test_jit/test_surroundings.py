"""Debuggers, Ctrl-C and other processes."""

import contextlib
import copy
import gc
import io
import itertools
import multiprocessing
import pdb
import pickle
import random
import signal
import sys

import numpy as np
import pytest

import nn
from autograd import Value, grad, jit
from autograd.jit import cache

K = 2.0


@jit
def triple(x, k=3.0):
    return k * x


def test_the_first_call_at_a_debuggers_prompt(compiled, monkeypatch):
    fast = compiled(lambda x: K * x)
    output, before = io.StringIO(), sys.gettrace()
    debugger = pdb.Pdb(
        stdin=io.StringIO("p fast(1.5)\nc\n"), stdout=output, nosigint=True, readrc=False
    )
    debugger.runcall(lambda fast: None, fast)
    sys.settrace(before)
    assert "3.0" in output.getvalue()
    monkeypatch.setitem(globals(), "K", 7.0)
    assert fast(1.0) == 7


@pytest.mark.parametrize("watched", [[True, False, False], [False, True, True], [True] * 3])
def test_a_debugger_that_reads_locals_shares_no_results(compiled, watched):
    def debugger(frame, event, details):
        assert frame.f_locals is not None
        return debugger

    fast, before, results = compiled(lambda x: x * 2), sys.gettrace(), []
    for k, is_watched in enumerate(watched):
        sys.settrace(debugger if is_watched else before)
        try:
            results.append(fast(np.full(200_000, float(k))))
        finally:
            sys.settrace(before)
        results[0] = results[0][:1].copy()
    assert [result[0] for result in results] == [0, 2, 4]


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer that sends signals")
@pytest.mark.filterwarnings("ignore")
def test_ctrl_c_at_any_moment_of_a_trace():
    class Network(nn.Module):
        def __init__(self):
            self.layers = nn.Sequential(nn.Linear(2, 3), nn.Dropout(0.1), nn.Linear(3, 1))

        def forward(self, x):
            return self.layers(x) if type(self) is Network else x

    def train():
        cache.clear()
        return nn.fit(Network(), x, x[:, :1], epochs=2, seed=0, progress=False)

    x, moments = np.arange(16.0).reshape(8, 2), random.Random(0)
    hooks, interrupted = (sys.getprofile(), sys.gettrace()), 0
    train()
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(60):
            with contextlib.suppress(KeyboardInterrupt):
                interrupted += 1
                signal.setitimer(signal.ITIMER_REAL, moments.uniform(1e-4, 0.02))
                interrupted -= train().status == "finished"
                signal.setitimer(signal.ITIMER_REAL, 0)
            assert type(grad(lambda x: x * x)(1.0)) is float and (Value(1.0) * 2).requires_grad
            assert gc.isenabled() and (sys.getprofile(), sys.gettrace()) == hooks
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert interrupted and train().status == "finished"


def test_ctrl_c_at_each_step_of_switching_the_tracer_on_and_off():
    def interrupt(frame, event, details):
        nonlocal left
        if not frame.f_code.co_filename.endswith(("record.py", "mode.py", "contextlib.py")):
            return None
        if (left := left - 1) == 0:
            raise KeyboardInterrupt
        return interrupt

    before = sys.gettrace()
    for moment in itertools.count(1):
        cache.clear()
        left = moment
        try:
            sys.settrace(interrupt)
            jit(grad(lambda x: x * x))(1.0)
        except KeyboardInterrupt:
            assert left == 0
        sys.settrace(before)
        gc.collect(0)  # which closes the blocks that were left open
        assert type(grad(lambda x: x * x)(1.0)) is float and (Value(1.0) * 2).requires_grad
        assert gc.isenabled()
        if left > 0:
            break
    assert moment > 20


def test_a_compiled_function_is_pickled_by_name():
    triple(1.0)
    for twin in (pickle.loads(pickle.dumps(triple)), copy.deepcopy(triple)):
        assert (twin(2.0), twin.eager_reason) == (6, None)
    assert pickle.loads(pickle.dumps(jit(np.negative)))(2.0) == -2


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods()[:2])
def test_a_pool_maps_a_compiled_function(method, tmp_path, monkeypatch):
    (tmp_path / "pooled.py").write_text("from autograd import jit\n@jit\ndef f(x): return 3 * x")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "pooled", raising=False)
    f = __import__("pooled").f
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.map(f, [1.0, 2.0]) == [3, 6]
