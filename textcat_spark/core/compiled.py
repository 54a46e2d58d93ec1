"""Numba for hot loops, with machine code that outlives the process and the install.

Numba's own cache goes by a file's path, overlooks the other files that a function uses, fails where it cannot
write, and shares an index between processes without a lock. Here each compiled function is one file, named by all
that decides its content, in a folder that no other user can write.
"""

import contextlib
import functools
import hashlib
import inspect
import os
import pickle
import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.extending import intrinsic

from textcat_spark.core.cache import cache_folder

Integer = Any  # in compiled code, a machine integer of whatever width the caller has

LOOK_AHEAD = 24  # how many items ahead a loop should prefetch

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_KEPT_SECONDS = 30 * 24 * 3600
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` on its first call with each kind of argument. It frees the GIL and checks no bounds."""
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = _MachineCode(function)
    return dispatcher


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A step that only compiled functions call, and that makes no array. It is quicker to compile and to call."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "forceinline": True, "_nrt": False}
    dispatcher: Any = numba.njit(**_OPTIONS, **options)(function)
    return dispatcher


def _prefetch(typing_context: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        rows = context.make_array(array)(context, builder, arguments[0])
        offset = builder.mul(
            context.cast(builder, arguments[1], row, numba.intp), builder.extract_value(rows.strides, 0)
        )
        address = cgutils.pointer_add(builder, rows.data, offset, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        for_reading, in_every_cache, as_data = map(cgutils.int32_t, (0, 3, 1))
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, for_reading, in_every_cache, as_data])

    return numba.void(array, row), generate


# In compiled code, prefetch(array, row) asks the processor for a row that will be needed soon. Any row is safe.
prefetch: Any = intrinsic(_prefetch)


@functools.cache
def _sources_digest(module: str) -> str:
    """Of a module and all that it imports from its package, whose functions and constants are compiled into it."""
    package, sources, waiting = module.partition(".")[0], {}, [module, __name__]
    while waiting:
        if (name := waiting.pop()) not in sources and name in sys.modules:
            loaded: Any = sys.modules[name]
            sources[name] = loaded.__loader__.get_data(loaded.__file__) if loaded.__file__ else b""
            named = [found.decode() for found in re.findall(rb"(?m)^(?:from|import) ([\w.]+)", sources[name])]
            named += [value.__name__ for value in vars(loaded).values() if inspect.ismodule(value)]
            waiting += [other for other in named if other.startswith(f"{package}.")]
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()


class _MachineCode(NullCache):
    """A fault of the cache costs a compilation, and nothing else."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _path(self, signature: Any, context: Any) -> Path | None:
        if (folder := cache_folder()) is None:
            return None
        module, name = self._function.__module__, self._function.__qualname__
        versions = sys.version, numba.__version__, np.__version__, context.codegen().magic_tuple()
        options = [vars(numba.config)[option] for option in ("BOUNDSCHECK", "OPT", "DEBUGINFO_DEFAULT")]
        key = repr((module, name, _sources_digest(module), str(signature), versions, options))
        return folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.numba"

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        with contextlib.suppress(OSError):
            if path := self._path(signature, context):
                stored = path.read_bytes()
                checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
                if hashlib.sha256(code).digest() == checksum:
                    rtsys.initialize(context)  # all that running needs; the compiler itself is slow to load
                    return CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals or not (path := self._path(signature, result.target_context)):
            return
        code = dumps(result._reduce())
        with contextlib.suppress(OSError):
            _delete_old_code(path.parent)
            with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".numba", delete=False) as draft:
                draft.write(hashlib.sha256(code).digest() + code)
            os.replace(draft.name, path)


@functools.cache
def _delete_old_code(folder: Path) -> None:
    for path in folder.glob("*.numba"):
        with contextlib.suppress(FileNotFoundError):  # another worker was quicker
            if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                path.unlink()
