"""Compiled loops: each has one signature, is compiled once per install, and is loaded when first called."""

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, update_wrapper
from importlib import import_module
from pathlib import Path
from threading import RLock
from typing import Any, TypeVar, cast, get_args, get_type_hints

import numba
from llvmlite import binding
from numba.core import event

_Function = TypeVar("_Function", bound=Callable[..., Any])
_numba: Any = numba
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_PACKAGE = __name__.rpartition(".")[0]
_FOLDER = Path(__file__).parent
_LOCK = RLock()
_KERNELS: list["_Kernel"] = []


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls by position, for the types in its annotations and no others.

    Arrays are C-contiguous and named as in `arrays.py`. Any other argument raises TypeError.
    """
    if _numba.config.DISABLE_JIT:
        return function
    _KERNELS.append(_Kernel(function))
    return cast(_Function, _KERNELS[-1])


def helper(function: _Function) -> _Function:
    """Compile a function into the kernels that call it."""
    return cast(_Function, _numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


@cache
def ensure_compiled() -> None:
    """Fill the cache with every kernel of the pipeline, so that no later call pays for compiling.

    The receipt is written last, so after an interruption the next call compiles the kernels that remain.
    Where nothing can be cached, each kernel waits until it is called.
    """
    if _numba.config.DISABLE_JIT or (folder := _cache_folder()) is None:
        return
    with _LOCK:
        modules = [name for name in _modules() if b"\n@kernel" in _source(name)]
        if (receipt := folder / _receipt(modules)).exists():
            return
        for name in modules:
            import_module(name)
        for each in _KERNELS:
            each.load()
        with suppress(OSError):
            receipt.touch()


class _Kernel:
    def __init__(self, function: Any) -> None:
        update_wrapper(self, function)
        self._function = function
        self._compiled: Any = None

    def __call__(self, *arguments: Any) -> Any:
        return (self._compiled or self.load())(*arguments)

    def load(self) -> Any:
        with _LOCK, event.install_listener("numba:compile", _Notice()):
            if self._compiled is None:
                function = self._function
                hints = get_type_hints(function, include_extras=True)
                signature = tuple(_type(hint) for name, hint in hints.items() if name != "return")
                # numba names its cache files after the function, and watches only the function's own file.
                # With the digest in the name, an edit to an imported helper or constant takes effect too.
                function.__qualname__ = f"{function.__name__}_{_digest([function.__module__])}"
                compile_for = _numba.njit([signature], cache=_cache_folder() is not None, **_OPTIONS)
                self._compiled = _from_cache(function, signature) or compile_for(function)
        return self._compiled


def _from_cache(function: Any, signature: Any) -> Any:
    """What `njit` would load, without first setting up numba's compiler, which takes 0.3 s in every process.

    This is `Dispatcher.compile` less its call of `refresh`. A numba with other internals takes the slow way.
    """
    with suppress(AttributeError, ImportError, OSError, RuntimeError, TypeError):
        from numba.core.compiler_lock import global_compiler_lock
        from numba.core.runtime.nrt import rtsys

        dispatcher = _numba.njit(cache=True, **_OPTIONS)(function)
        with global_compiler_lock:
            rtsys.initialize(dispatcher.targetctx)
            if found := dispatcher._cache._load_overload(signature, dispatcher.targetctx):
                dispatcher.add_overload(found)
                dispatcher.disable_compile()
                return dispatcher
    return None


class _Notice(event.Listener):
    """Says, once, that the compiler has started."""

    given = False

    def on_start(self, event: Any) -> None:
        if not _Notice.given and sys.stderr:
            _Notice.given = True
            when = "once per install" if _cache_folder() else "set NUMBA_CACHE_DIR to keep them"
            print(f"ifsce: compiling its numerical kernels ({when})...", file=sys.stderr, flush=True)

    def on_end(self, event: Any) -> None:
        pass


def _type(hint: Any) -> Any:
    if hint in (bool, int, float):
        return _numba.typeof(hint())
    scalar, axes, *marks = get_args(hint)
    while inner := get_args(scalar):  # how deep `NDArray` nests its scalar type depends on NumPy's version
        scalar = inner[-1]
    return _numba.types.Array(_numba.from_dtype(scalar), axes, "C", readonly="out" not in marks)


@cache
def _modules() -> dict[str, Path]:
    """The file of each module of the pipeline, by its dotted name."""
    found = {}
    for path in sorted(_FOLDER.rglob("*.py")):
        parts = [part for part in path.relative_to(_FOLDER).with_suffix("").parts if part != "__init__"]
        if all(part.isidentifier() for part in parts):
            found[".".join([_PACKAGE, *parts])] = path
    return found


@cache
def _source(module: str) -> bytes:
    return _modules()[module].read_bytes()


@cache
def _imports(module: str) -> set[str]:
    """The modules of the pipeline that this one imports from, or imports whole."""
    found = set()
    for origin, names in re.findall(r"^from (\S+) import (\([^)]*|.*)", _source(module).decode(), re.M):
        found |= {origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))}
    return found & _modules().keys()


def _digest(modules: list[str]) -> str:
    """A hash of these modules and of all that they import from the pipeline."""
    reached = set(modules)
    while more := set().union(*map(_imports, reached)) - reached:
        reached |= more
    return hashlib.sha256(b"".join(map(_source, sorted(reached)))).hexdigest()[:12]


@cache
def _cache_folder() -> Path | None:
    """Where numba caches: under NUMBA_CACHE_DIR, beside the sources or in the user's cache, if anywhere."""
    try:
        return Path(_numba.njit(cache=True)(_type).stats.cache_path)
    except RuntimeError:
        return None


def _receipt(modules: list[str]) -> str:
    """The file which shows that these sources have been compiled, by this compiler, for this processor."""
    processor = _numba.config.CPU_NAME or binding.get_host_cpu_name()
    target = f"{sys.implementation.cache_tag}-{_numba.__version__}-{processor}"
    return f"compiled-{_digest(modules)}-{target}.nbi"
