"""`kernel`: numba's compiler, with a cache that a cluster's unlike nodes can share.

numba's own cache numbers its files and lists them in an index, so two processes that compile at
once can be handed each other's machine code. It also misses a change to a called kernel in another
file, and fails where nothing is writable. Here a file is named after all that shapes its code.
"""

import hashlib
import logging
import os
import pickle
import sys
import tempfile
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """``numba.njit``, cached and free of the interpreter lock: ``@kernel(fastmath=True)``."""
    if function is None:
        return partial(kernel, **options)
    compiled = numba.njit(**{"nogil": True, **options})(function)
    compiled._cache = _Cache(function)
    return compiled


def _folders() -> Iterator[Path]:
    """Where machine code is kept, in order of preference."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen, "cosmoloom")
    else:
        yield Path(__file__).parent / "__pycache__"
    with suppress(RuntimeError):  # no home
        yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cosmoloom/kernels")
    with suppress(OSError):
        private = Path(tempfile.gettempdir(), f"cosmoloom-kernels-{os.getuid()}")
        private.mkdir(mode=0o700, exist_ok=True)
        if private.lstat().st_uid == os.getuid():
            yield private


@cache
def _source_digest(name: str) -> str:
    """Of a module, its constants, and the modules from which it takes compiled functions."""
    module = sys.modules[name]
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    for key, value in list(vars(module).items()):
        if isinstance(value, int | float | np.number | np.ndarray):
            digest.update(f"{key} {np.asarray(value).tolist()}".encode())
        home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
        if home != name and str(home).startswith("cosmoloom.") and _compiles(home):
            digest.update(_source_digest(home).encode())
    return digest.hexdigest()


def _compiles(name: str) -> bool:
    return not {"kernel", "numba", "intrinsic"}.isdisjoint(vars(sys.modules[name]))


@cache
def _explain_the_wait() -> None:
    logging.getLogger(__name__).info("Compiling for this processor; later runs skip this.")


class _Cache(NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _name(self, signature: Any, codegen: Any) -> str:
        function = self._function
        key = (
            _source_digest(function.__module__),
            (function.__module__, function.__qualname__),
            function.__code__.co_firstlineno,
            [dumps(cell.cell_contents) for cell in function.__closure__ or ()],
            str(signature),
            codegen.magic_tuple(),  # the CPU and its features
            (numba.__version__, np.__version__, sys.version, numba.config.BOUNDSCHECK),  # type: ignore[attr-defined]
        )
        return f"{function.__name__}.{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # all that machine code needs; the whole compiler takes 0.2 s
        name = self._name(signature, context.codegen())
        for folder in _folders():
            with suppress(OSError, zlib.error):  # zlib checks its stream, so damage is a miss
                stored = pickle.loads(zlib.decompress((folder / name).read_bytes()))
                return CompileResult._rebuild(context, *stored)
        _explain_the_wait()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        name, content = self._name(signature, result.codegen), dumps(result._reduce())
        for folder in _folders():
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                unfinished = folder / uuid.uuid4().hex
                unfinished.write_bytes(zlib.compress(content, 1))
                unfinished.replace(folder / name)
                return
