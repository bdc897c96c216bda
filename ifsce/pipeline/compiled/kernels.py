"""Compiled loops: each has one signature, and is compiled or loaded from numba's cache when first called.

numba trusts its cache files, watches only a function's own source, and lets processes race. So a kernel's
files are named after all that it is made from, written under a lock, and then sealed with a checksum.
"""

import gc
import hashlib
import inspect
import pkgutil
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property, update_wrapper
from importlib import import_module
from pathlib import Path
from threading import RLock
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast, get_args, get_origin, get_type_hints

import numba
import numpy as np
from llvmlite import binding

from ifsce.pipeline.compiled.allocation import with_quick_allocation
from ifsce.pipeline.compiled.arrays import Out
from ifsce.processes.cores import cores

_numba: Any = numba
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_PACKAGE = "ifsce.pipeline"
_NOTICE_SECONDS = 10  # a longer pause in compiling means another command
_PATIENCE_SECONDS = 120  # a suspended process keeps its locks
_ASSISTANTS = 3  # at most; each takes a second to start, and 200 MB
_KERNELS_EACH = 4
_LOCK = RLock()
_KERNELS: list[_Kernel] = []
_HANDED_OUT: set[_Kernel] = set()


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls by position, for the types in its annotations and no others.

    Arrays are C-contiguous and named as in `arrays.py`. Any other argument raises TypeError.
    """
    if _numba.config.DISABLE_JIT:
        return function
    _KERNELS.append(_Kernel(function))
    return cast(Function, _KERNELS[-1])


def rare_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A `kernel` that most runs import and never call, so no waiting process compiles it on a guess."""
    made: Any = kernel(function)
    made.is_likely = False
    return cast(Function, made)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function into the kernels that call it."""
    if _numba.config.DISABLE_JIT:
        return function
    jit = _numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
    return cast(Function, jit(with_quick_allocation(function)))


def compile_all() -> None:
    """Fill the cache with the kernels of every method, as for a container image or before a benchmark."""
    for module in pkgutil.walk_packages(import_module(_PACKAGE).__path__, f"{_PACKAGE}."):
        import_module(module.name)
    for each in _KERNELS:
        each.load()


class _Kernel:
    is_likely = True

    def __init__(self, function: Any) -> None:
        update_wrapper(self, function)
        self.function = function
        self._compiled: Any = None

    def __call__(self, *arguments: Any) -> Any:
        return (self._compiled or self.load())(*arguments)

    def load(self) -> Any:
        with _LOCK:
            if self._compiled is None:
                # The compiler makes millions of objects, and Python would search them for cycles throughout.
                was_collecting = gc.isenabled()
                gc.disable()
                try:
                    self._load()
                finally:
                    if was_collecting:
                        gc.enable()
        return self._compiled

    def _load(self) -> None:
        # A cache that is missing, full, another user's or on a disk without locks must not stop a run.
        with suppress(OSError, NotImplementedError):
            if self.is_sealed():
                self._build(cached=True)
            else:
                self._share_the_work()
        if self._compiled is None:
            _say_uncached()
            self._build(cached=False)

    def _share_the_work(self) -> None:
        """While another process compiles this kernel, compile those that both are likely to need next."""
        _say_compiling()
        missing = [each for each in _likely(self) if each is not self and not each.is_sealed()]
        _recruit(missing)
        others = iter(missing)
        while not self._fill(patience=0):
            if (other := next(others, None)) is None:
                self._fill(_PATIENCE_SECONDS)
                return
            other.offer()

    def offer(self) -> None:
        """Compile into the cache, unless another process has done so or is at it."""
        if not self.is_sealed():
            self._fill(patience=0)

    def _fill(self, patience: float) -> bool:
        """Compile into the cache unless that has been done. False if another process keeps the lock."""
        from filelock import FileLock, Timeout

        with suppress(Timeout), FileLock(self._seal.with_suffix(".lock"), timeout=patience):
            if self.is_sealed():
                self._build(cached=True)
            else:
                for path in [self._seal, *self._files()]:
                    path.unlink(missing_ok=True)
                self._build(cached=True)
                self._seal.write_bytes(self._checksum())
            return True
        return False

    def _build(self, cached: bool) -> None:
        jit = _numba.njit([self._signature], cache=cached, **_OPTIONS)
        self._compiled = jit(with_quick_allocation(self.function))

    def is_sealed(self) -> bool:
        try:
            return self._seal.read_bytes() == self._checksum()
        except OSError:
            return False

    def _checksum(self) -> bytes:
        return hashlib.sha256(
            b"".join(path.name.encode() + path.read_bytes() for path in self._files())
        ).digest()

    def _files(self) -> list[Path]:
        return sorted(self._seal.parent.glob(f"*{self._seal.stem}*.nb[ic]"))

    @cached_property
    def _signature(self) -> tuple[Any, ...]:
        hints = get_type_hints(self.function, include_extras=True)
        return tuple(_type(hint) for name, hint in hints.items() if name != "return")

    @cached_property
    def _seal(self) -> Path:
        function = self.function
        parts = [_compiler(), function.__name__, str(self._signature), *_ingredients(function, set())]
        digest = hashlib.sha256("\0".join(parts).encode()).hexdigest()[:12]
        function.__qualname__ = f"{function.__name__}_{digest}"  # numba names its files after this
        return _cache_folder(function) / f"{function.__qualname__}.sum"


def _likely(first: _Kernel) -> list[_Kernel]:
    """The kernels in all that one kernel, or a method, imports. A method is itself imported only once chosen.

    The longest come first, so that the last wait for another process is short.
    """
    methods = [name for name in list(sys.modules) if re.fullmatch(rf"{_PACKAGE}\.methods\.[a-z]\w*", name)]
    reached = [first.__module__, *methods]
    for name in reached:
        for value in list(vars(sys.modules[name]).values()):
            home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
            if home in sys.modules and home.startswith(_PACKAGE) and home not in reached:
                reached.append(home)
    likely = [each for each in _KERNELS if each.is_likely and each.__module__ in reached]
    return sorted(likely, key=lambda each: -len("".join(_ingredients(each.function, set()))))


def _recruit(missing: list[_Kernel]) -> None:
    """Have the other cores compile too, since numba compiles on one thread of a process."""
    from multiprocessing import parent_process

    from ifsce.processes import lifeline

    # A worker has others beside it already. In a host such as QGIS, the executable is the host.
    if parent_process() or not Path(sys.executable).name.lower().startswith("python"):
        return
    names = [f"{each.__module__}:{each.function.__name__}" for each in missing if each not in _HANDED_OUT]
    _HANDED_OUT.update(missing)
    for _ in range(min(cores() - 1, _ASSISTANTS, len(names) // _KERNELS_EACH)):
        lifeline.reap_later(lifeline.spawn(f"{__package__}.assistant", *names, env={"OMP_NUM_THREADS": "1"}))


def _type(hint: Any) -> Any:
    if hint in (bool, int, float):
        return _numba.typeof(hint())
    is_written = get_origin(hint) is Out
    array, axes = get_args(get_args(hint)[0] if is_written else hint)
    (scalar,) = get_args(array)
    return _numba.types.Array(_numba.from_dtype(scalar), axes, "C", readonly=not is_written)


def _ingredients(value: Any, seen: set[Any]) -> Iterator[str]:
    """Text that changes with a constant, or with a function of ours and all that it names, however deep."""
    value = inspect.unwrap(value) if hasattr(value, "py_func") else value
    if isinstance(value, FunctionType):
        if value.__module__.startswith(_PACKAGE) and value not in seen:
            seen.add(value)
            # The source covers what a module tells numba on the side, as `simd` does.
            yield _source_digest(value.__module__)
            names: list[str] = []
            for code in _blocks(value.__code__):
                names += code.co_names
                yield repr((code.co_code, [each for each in code.co_consts if not inspect.iscode(each)]))
            named = [value.__globals__[name] for name in names if name in value.__globals__]
            ours = [each for each in named if inspect.ismodule(each) and each.__name__.startswith(_PACKAGE)]
            named += [vars(module)[name] for module in ours for name in names if name in vars(module)]
            yield from _ingredients((*named, value.__defaults__), seen)
    elif isinstance(value, tuple):
        for each in value:
            yield from _ingredients(each, seen)
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()))
    elif isinstance(value, ModuleType) or callable(value):
        yield getattr(value, "__name__", "")
    else:
        yield repr(value)


def _blocks(code: CodeType) -> Iterator[CodeType]:
    """A function's code, and that of its comprehensions and inner functions."""
    yield code
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _blocks(inner)


@cache
def _source_digest(module: str) -> str:
    return hashlib.sha256(f"{module}\n{inspect.getsource(sys.modules[module])}".encode()).hexdigest()


@cache
def _compiler() -> str:
    """What makes the machine code, and for which processor. The nodes of a cluster may share one cache."""
    host = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    target = (_numba.config.CPU_NAME or host), _numba.config.CPU_FEATURES
    allocation = _source_digest(with_quick_allocation.__module__)
    return repr((sys.implementation.cache_tag, _numba.__version__, allocation, _OPTIONS, target))


def _cache_folder(function: Any) -> Path:
    """Where numba caches: under NUMBA_CACHE_DIR, beside the source or in the user's cache."""
    try:
        return Path(_numba.njit(cache=True)(function).stats.cache_path)
    except RuntimeError as error:
        raise OSError("numba can write to none of its folders") from error


def _say_compiling() -> None:
    """Tell the user, unless some process started on another kernel just now."""
    from filelock import FileLock

    latest = _cache_folder(kernel) / "compiling"
    with FileLock(latest.with_suffix(".lock"), timeout=_PATIENCE_SECONDS):
        if not latest.exists() or time.time() - latest.stat().st_mtime > _NOTICE_SECONDS:
            _say("once per install")
        latest.touch()


@cache
def _say_uncached() -> None:
    _say("set NUMBA_CACHE_DIR to a folder that can keep them")


def _say(remark: str) -> None:
    if sys.stderr:
        print(f"ifsce: compiling its numerical kernels ({remark})...", file=sys.stderr, flush=True)
