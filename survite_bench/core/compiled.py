"""Compile numerical kernels with numba, whether or not there is a folder to cache them in.

The first use after an install waits for the compiler, which must also compile each NumPy function, array
expression and assignment to a slice that a kernel holds. So kernels are plain loops over their arguments.

No kernel uses ``fastmath``. An inner kernel is optimised again inside each caller, so its copies would round
differently, and which of them runs depends on what was in the cache when the caller was compiled.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

from numba import njit

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(signature: str, inner: bool = False) -> Callable[[Kernel], Kernel]:
    """Compile a function as ``numba.njit(signature, cache=True)`` does, when its module loads.

    numba caches in ``NUMBA_CACHE_DIR``, beside the source or in the user's home, and raises if it can write
    to none of them. The function is then compiled afresh in each process. Only another kernel may call an
    `inner` one, which saves compiling its wrapper.
    """
    compile_with = partial(njit, signature, no_cpython_wrapper=inner, **_OPTIONS)

    def decorate(function: Kernel) -> Kernel:
        try:
            return cast(Kernel, compile_with(cache=True)(function))
        except RuntimeError:
            return cast(Kernel, compile_with()(function))

    return decorate
