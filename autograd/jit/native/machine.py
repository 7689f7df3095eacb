"""Turn kernels into machine code for this processor, and keep the recent ones."""

from __future__ import annotations

import functools
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Container, Iterable
from typing import Any, NamedTuple, TypeAlias

from autograd.jit.native.emit import Code
from autograd.jit.program.terms import Untraceable

MAX_KERNELS = 2048


# Writes a piece of machine code. One with settings is a frozen dataclass, so that equal ones are
# compiled once.
Kernel: TypeAlias = Callable[[Code], None]


class MachineCode(NamedTuple):
    """The code at `address` is freed when nothing refers to its `engine` any more."""

    address: int
    engine: Any
    is_tuned: bool


class Processor(NamedTuple):
    name: str
    features: str
    vector_bytes: int
    registers: int


@functools.cache
def _compiler() -> Any:
    """LLVM, or the reason why this process cannot have machine code."""
    try:
        import llvmlite.binding as llvm

        llvm.check_jit_execution()
    except (ImportError, OSError) as error:
        return f"no machine code can be made here: {error}"
    return llvm


def compiler() -> Any:
    if isinstance(llvm := _compiler(), str):
        raise Untraceable(llvm)
    return llvm


@functools.cache
def processor() -> Processor:
    llvm = compiler()
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features()
    width = 64 if features.get("avx512f") else 32 if features.get("avx") else 16
    many = width == 64 or llvm.get_process_triple().startswith(("aarch64", "arm64"))
    return Processor(llvm.get_host_cpu_name(), features.flatten(), width, 32 if many else 16)


_cache: OrderedDict[Kernel, MachineCode] = OrderedDict()
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child must not inherit a compiler that is half way through
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def machine_code(
    kernels: Iterable[Kernel], rough: Container[Kernel] = ()
) -> dict[Kernel, MachineCode]:
    """Code for each kernel. For the `rough` ones, slower code will do, which is quicker to make."""
    wanted = {kernel: kernel not in rough for kernel in kernels}
    with _lock:
        for tuned in (True, False):
            missing = [
                kernel
                for kernel in wanted
                if wanted[kernel] == tuned
                and (kernel not in _cache or _cache[kernel].is_tuned < tuned)
            ]
            if missing:
                _cache.update(zip(missing, _compile(missing, tuned), strict=True))
        found = {kernel: _cache[kernel] for kernel in wanted}
        for kernel in wanted:
            _cache.move_to_end(kernel)
        while len(_cache) > MAX_KERNELS:
            _cache.popitem(last=False)
    return found


def _compile(kernels: list[Kernel], tuned: bool) -> list[MachineCode]:
    functions, declarations = [], set()
    for number, kernel in enumerate(kernels):
        code = Code()
        kernel(code)
        functions.append(code.function(f"kernel{number}"))
        declarations |= code.declarations
    # The kernels are vectorised as written, so they need no optimising passes, which are slow.
    llvm, host = compiler(), processor()
    target = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=host.name, features=host.features, opt=2 * tuned, jit=True
    )
    text = "\n".join([*sorted(declarations), *functions])
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = target.triple, str(target.target_data)
        binary = target.emit_object(module)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target)
    engine.add_object_file(llvm.ObjectFileRef.from_data(binary))
    engine.finalize_object()
    addresses = (engine.get_function_address(f"kernel{n}") for n in range(len(kernels)))
    return [MachineCode(address, engine, tuned) for address in addresses]
