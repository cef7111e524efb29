"""Numba's `njit`, with a cache that loads a kernel without importing the compiler.

Numba's own cache imports every implementation that it can compile, and SciPy with them. That takes
0.5 s and 60 MB, which only a compilation needs (github.com/numba/numba/pull/9806).
"""

import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.runtime.nrt import rtsys

_pending_modules: list[str] = []


def delegate_compilation(module: str) -> None:
    """At the first cache miss, run `module` in a child process, which must fill the cache.

    The compiler's 160 MB are never freed. A kernel that is still missing compiles in this process.
    """
    _pending_modules.append(module)


class _KernelSerialiser(CompileResultCacheImpl):
    def reduce(self, cres: Any) -> tuple[Any, ...]:
        """Omit the empty environments of Numba's functions. Unpickling one imports its module."""
        *fields, environments = super().reduce(cres)
        return *fields, tuple(
            environment
            for environment in environments
            if environment.consts or not environment.globals["__name__"].startswith("numba.")
        )


class _KernelCache(FunctionCache):
    _impl_class = _KernelSerialiser

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            while (kernel := self._load_overload(sig, target_context)) is None and _pending_modules:
                command = [sys.executable, "-P", "-m", _pending_modules.pop()]
                subprocess.run(command, capture_output=True, check=False)
            return kernel


def njit[F: Callable[..., Any]](*, cache: bool = False, **options: Any) -> Callable[[F], F]:
    def create_kernel(function: F) -> Any:
        kernel: Any = numba.njit(**options)(function)
        if cache:
            kernel._cache = _KernelCache(function)
        return kernel

    return create_kernel
