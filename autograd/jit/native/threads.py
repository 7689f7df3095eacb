"""Helper threads, which take pieces of a large step while the calling thread does the same.

They meet at a board of a few words. The caller never waits for a helper to arrive, only for the
pieces that one has begun, so a busy machine is no worse off than a single thread.
"""

from __future__ import annotations

import atexit
import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from autograd.jit.native.emit import Code
from autograd.jit.native.machine import machine_code

MAX_THREADS = 16
PATIENCE = 3000  # times that a helper finds no work before it sleeps: about a millisecond
GIVE_WAY = "SwitchToThread" if sys.platform == "win32" else "sched_yield"

# The board. OPEN has the first untaken piece in its low half, and their end in its high half.
# ALLOWED is how many helpers may work.
OWNED, OPEN, TABLE, PIECES, DONE, RUNNING, ALLOWED = 0, 8, 9, 10, 16, 24, 25
_board = (ctypes.c_int64 * 32)()


@functools.cache
def thread_count() -> int:
    """One for each core, or as `OMP_NUM_THREADS` says, which joblib sets in its workers."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(MAX_THREADS, cores or 1, int(asked) if asked.isdecimal() else MAX_THREADS))


@functools.cache
def _blas_pools() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _threads_allowed() -> int:
    """No more than NumPy's BLAS may use right now, so that `threadpool_limits` binds us too."""
    return min([thread_count(), *(pool.num_threads or MAX_THREADS for pool in _blas_pools())])


def _word(index: int) -> str:
    return f"ptr inttoptr (i64 {ctypes.addressof(_board) + 8 * index} to ptr)"


def _run_piece(table: str, pieces: str, number: str) -> str:
    """The pieces are steps of one length, side by side on the tape."""
    return f"""
        %size{number} = getelementptr i64, ptr {pieces}, i64 1
        %length{number} = load i64, ptr %size{number}
        %offset{number} = mul i64 %length{number}, %{number}
        %step{number} = getelementptr i64, ptr {pieces}, i64 %offset{number}
        %kernel{number} = load ptr, ptr %step{number}
        %words{number} = getelementptr i64, ptr %step{number}, i64 2
        call i32 %kernel{number}(ptr {table}, ptr %words{number})"""


def _take_pieces(from_end: bool, none_left: str) -> str:
    """Each side starts at its own end, and so tends to find last step's numbers in its cache."""
    return f"""
    take:
        %open = load atomic i64, {_word(OPEN)} acquire, align 8
        %low = and i64 %open, 4294967295
        %high = lshr i64 %open, 32
        %any = icmp ult i64 %low, %high
        br i1 %any, label %claim, label {none_left}
    claim:
        %fewer = add i64 %open, {-(1 << 32) if from_end else 1}
        %attempt = cmpxchg {_word(OPEN)}, i64 %open, i64 %fewer acq_rel acquire
        %won = extractvalue {{i64, i1}} %attempt, 1
        br i1 %won, label %work, label %take
    work:
        %mine = add i64 {"%high, -1" if from_end else "%low, 0"}
        %their.table = load ptr, {_word(TABLE)}
        %their.pieces = load ptr, {_word(PIECES)}
        {_run_piece("%their.table", "%their.pieces", "mine")}
        atomicrmw add {_word(DONE)}, i64 1 release"""


def share(code: Code) -> None:
    """Run the pieces that follow its one word, their count. Alone, if the board is in use."""
    code.declarations.add(f"declare i32 @{GIVE_WAY}()")
    code.lines.append(f"""
        %count = load i64, ptr %words
        %pieces = getelementptr i64, ptr %words, i64 1
        %before = atomicrmw xchg {_word(OWNED)}, i64 1 acquire
        %free = icmp eq i64 %before, 0
        br i1 %free, label %post, label %alone
    alone:
        %each = phi i64 [0, %{code.block}], [%next, %alone]
        {_run_piece("%table", "%pieces", "each")}
        %next = add i64 %each, 1
        %more = icmp ult i64 %next, %count
        br i1 %more, label %alone, label %end
    post:
        store ptr %table, {_word(TABLE)}
        store ptr %pieces, {_word(PIECES)}
        store atomic i64 0, {_word(DONE)} monotonic, align 8
        %all = shl i64 %count, 32
        store atomic i64 %all, {_word(OPEN)} release, align 8
        br label %take
        {_take_pieces(from_end=False, none_left="%wait")}
        br label %take
    wait:
        %done = load atomic i64, {_word(DONE)} acquire, align 8
        %finished = icmp eq i64 %done, %count
        br i1 %finished, label %leave, label %idle
    idle:
        call i32 @{GIVE_WAY}()
        br label %wait
    leave:
        store atomic i64 0, {_word(OWNED)} release, align 8
        br label %end
    end:""")


def help_out(code: Code) -> None:
    """The entry point of a helper: take pieces, until no program has run for a while.

    Its first parameter is its number.
    """
    code.declarations.add(f"declare i32 @{GIVE_WAY}()")
    code.lines.append(f"""
        %patience = alloca i64
        %number = ptrtoint ptr %table to i64
        br label %refresh
    refresh:
        store i64 {PATIENCE}, ptr %patience
        br label %ask
    ask:
        %allowed = load atomic i64, {_word(ALLOWED)} monotonic, align 8
        %welcome = icmp ult i64 %number, %allowed
        br i1 %welcome, label %take, label %end
        {_take_pieces(from_end=True, none_left="%idle")}
        br label %refresh
    idle:
        call i32 @{GIVE_WAY}()
        %had = load i64, ptr %patience
        %running = load atomic i64, {_word(RUNNING)} monotonic, align 8
        %less = sub i64 %had, 1
        %left = add i64 %less, %running
        store i64 %left, ptr %patience
        %bored = icmp eq i64 %left, 0
        br i1 %bored, label %end, label %ask
    end:""")


class _Helpers:
    """They start with the first large program, and sleep between its runs."""

    def __init__(self) -> None:
        self.alarms: dict[threading.Thread, threading.Event] = {}
        self.changing = threading.Lock()
        self.can_start = True

    def wake(self) -> None:
        _board[ALLOWED] = wanted = _threads_allowed() - 1
        if len(self.alarms) < wanted and self.changing.acquire(blocking=False):
            try:
                while self.can_start and len(self.alarms) < wanted:
                    self._start()
            finally:
                self.changing.release()
        for alarm in list(self.alarms.values())[:wanted]:
            if not alarm.is_set():
                alarm.set()

    def _start(self) -> None:
        code, alarm = machine_code([help_out])[help_out], threading.Event()
        args = [code, len(self.alarms), alarm, self.alarms]
        thread = threading.Thread(None, self._serve, "stepgrad", args, daemon=True)
        try:
            thread.start()
            self.alarms[thread] = alarm
        except RuntimeError:  # the system allows no more threads, and the caller needs none
            self.can_start = False

    def _serve(self, code: Any, number: int, alarm: threading.Event, crew: Any) -> None:
        take_pieces = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(code.address)
        while crew is self.alarms and alarm.wait():
            take_pieces(number)
            alarm.clear()

    def dismiss(self) -> None:
        """End the threads, and start none until `changing` is released."""
        self.changing.acquire()
        crew, self.alarms = self.alarms, {}
        for thread, alarm in crew.items():
            while thread.is_alive():
                _board[ALLOWED] = 0
                alarm.set()
                thread.join(0.001)

    def retire(self) -> None:
        """End the threads for good. A later exit handler may still run programs, or fork."""
        self.can_start = False
        self.dismiss()
        self.changing.release()

    def restart_in_child(self) -> None:
        ctypes.memset(_board, 0, ctypes.sizeof(_board))  # another thread may have been at it
        self.changing.release()


_helpers = _Helpers()
atexit.register(_helpers.retire)  # before their machine code is freed
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_helpers.dismiss,
        after_in_parent=_helpers.changing.release,
        after_in_child=_helpers.restart_in_child,
    )


def with_helpers(native: Callable[..., int]) -> Callable[..., int]:
    """A program's entry point that first wakes the helpers."""

    def run(*args: Any) -> int:
        _helpers.wake()
        _board[RUNNING] = 1
        try:
            return native(*args)
        finally:
            _board[RUNNING] = 0

    return run if thread_count() > 1 else native
