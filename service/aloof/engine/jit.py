"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba.experimental.function_type  # Lets a formula be an argument.
import platformdirs
from llvmlite.binding import parse_bitcode
from numba.core.caching import FunctionCache, UserProvidedCacheLocator
from numba.core.runtime import rtsys
from numba.core.types.function_type import CompileResultWAP

F = TypeVar("F", bound=Callable[..., Any])


_PACKAGE = Path(__file__).parents[1]


def _cache_folder() -> Path:
    """Named after the sources, because numba misses an edit to a callee in another file."""
    sources = sorted(
        path for part in ("engine/**", "formats/kernels", "model") for path in _PACKAGE.glob(f"{part}/*.py")
    )
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources) + numba.__version__.encode())
    return Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("aloof")) / f"kernels-{digest.hexdigest()[:16]}"


CACHE_FOLDER = _cache_folder()
COMPILING = not numba.config.DISABLE_JIT


class Locator(UserProvidedCacheLocator):  # type: ignore[misc]
    """Finds the cache wherever the package is installed, so that equal sources are compiled once."""

    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        return Path(py_file).parent.name


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: object, context: object) -> object:
        """Numba would first load all that its compiler knows, and SciPy, which takes longer than most commands."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            if loaded := self._load_overload(signature, context):
                _pack_source(loaded.library)
            return loaded


def _pack_source(library: Any) -> None:
    """Its LLVM module is needed only to compile a caller, and takes many times the memory of its bitcode."""
    library._get_module_for_linking = cache(partial(parse_bitcode, library._shared_module.as_bitcode()))
    library._shared_module = None


def _compile(function: F, **options: object) -> F:
    # Numba reads these while it decorates. Other users of numba in this process keep their own.
    theirs = numba.config.CACHE_DIR, numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_DIR = str(CACHE_FOLDER)
    numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.Locator,InTreeCacheLocator,UserWideCacheLocator"
    try:
        # With no runtime a kernel cannot allocate, and spends no time on counting references to arrays.
        options = {"fastmath": False, "nogil": True, "_nrt": False, "no_cfunc_wrapper": True, **options}
        compiled = numba.njit(error_model="numpy", **options)(function)
        compiled._cache = _Cache(function)
    finally:
        numba.config.CACHE_DIR, numba.config.CACHE_LOCATOR_CLASSES = theirs
    if COMPILING:
        # Otherwise each literal and each width of integer that a caller passes compiles one more copy.
        template = compiled.get_call_template
        compiled.get_call_template = lambda kinds, named: template(tuple(map(_widened, kinds)), named)
    return cast(F, compiled)


def _widened(kind: Any) -> Any:
    return numba.int64 if isinstance(kind, numba.types.Integer) else numba.types.unliteral(kind)


def kernel(function: F) -> F:
    """Strict IEEE arithmetic, so that every machine gets the same bits."""
    return _compile(function)


def inlined(function: F) -> F:
    """A small kernel that only kernels call. Passing it a tuple of arrays would cost more than its work."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True)


def inner(function: F) -> F:
    """A kernel that only kernels call, which saves compiling a way in from Python."""
    return _compile(function, no_cpython_wrapper=True)


def formula(function: F) -> F:
    """A kernel that is handed to other kernels through `as_argument`."""
    return _compile(function, no_cfunc_wrapper=False)


def as_argument(function: Any, *examples: object) -> Any:
    """A formula as a pointer, so that a kernel that takes it is compiled, and cached, once for all formulas."""
    if not COMPILING:
        return function
    if not function.signatures:
        function.compile(numba.float64(*map(numba.typeof, examples)))
    return _pointer(function)


def address_of(function: Any, *examples: object) -> Any:
    """For `call_at`. 0 for None."""
    if function is None:
        return 0
    return as_argument(function, *examples).address if COMPILING else function


@cache
def _pointer(function: Any) -> Any:
    pointer: Any = CompileResultWAP(function.overloads[function.signatures[0]])
    pointer._numba_type_ = numba.typeof(pointer)  # Spares each call from working the type out again.
    return pointer


def direct(function: F) -> F:
    """Call a kernel without working out its arguments' types each time, which for large tuples costs 10 microseconds.

    Nothing checks them after the first call, so they have to be the same on every call.
    """
    dispatcher: Any = function
    entry: list[Callable[..., Any]] = []

    def call(*arguments: object) -> object:
        if not entry:
            entry.append(dispatcher.compile(tuple(map(numba.typeof, arguments))))
        return entry[0](*arguments)

    return cast(F, call) if COMPILING else function
