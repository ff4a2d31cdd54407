"""`Fault.resource`: methods of any object that fail while one run lasts."""

import functools
import inspect
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from .._arguments import refuse_unknown
from .._errors import ConfigError

__tracebackhide__ = True

_ABSENT = object()


@dataclass(eq=False)
class ArmedFault:
    """A fault for the length of one run."""

    resource: object
    method: str | None
    make_error: Callable[[], BaseException]
    times: int | None
    fired: int = 0


# The faults of the run that is calling, so that runs which share an object keep theirs apart.
_this_run: ContextVar[Sequence[ArmedFault] | None] = ContextVar("aitest_faults", default=None)
_patches: dict[tuple[int, str], "_Patch"] = {}
_lock = threading.Lock()


def times_fired() -> int:
    return sum(fault.fired for fault in _this_run.get() or ())


@contextmanager
def armed(faults: Sequence[ArmedFault]) -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(_this_run.set, _this_run.get())
        _this_run.set(faults)
        for fault in faults:
            for name in _method_names(fault):
                _attach(fault, name)
                stack.callback(_detach, fault, name)
        yield


def _method_names(fault: ArmedFault) -> list[str]:
    resource = fault.resource
    methods = [name for name in dir(resource) if _is_method(resource, name)]
    public = [name for name in methods if not name.startswith("_")]
    where = f"Fault.resource's {type(resource).__name__}"
    if fault.method is None:
        if not public:
            raise ConfigError(f"{where} has no public method.")
        return public
    if fault.method not in methods:
        refuse_unknown([fault.method], public, where, noun="method")
    return [fault.method]


def _is_method(resource: object, name: str) -> bool:
    # Looked up statically, so that no property runs.
    found = inspect.getattr_static(resource, name, None)
    return isinstance(found, classmethod) or (callable(found) and not isinstance(found, type))


def _attach(fault: ArmedFault, name: str) -> None:
    key = (id(fault.resource), name)
    with _lock:
        if key not in _patches:
            _patches[key] = _Patch(fault.resource, name)
        _patches[key].faults.append(fault)


def _detach(fault: ArmedFault, name: str) -> None:
    key = (id(fault.resource), name)
    with _lock:
        _patches[key].faults.remove(fault)
        if not _patches[key].faults:
            _patches.pop(key).undo()


class _Patch:
    """Stands in for one method for as long as any run has a fault on it."""

    def __init__(self, resource: object, name: str) -> None:
        self.faults: list[ArmedFault] = []
        self._resource = resource
        self._name = name
        # Python finds special methods on the class, and an object with slots has no other place.
        on_instance = type(getattr(resource, "__dict__", None)) is dict and name[:2] != "__"
        self._class = None if on_instance else _class_of(resource)
        self._original = vars(self._class or resource).get(name, _ABSENT)
        if self._class is None:
            vars(resource)[name] = self._guarded(getattr(resource, name))
            return
        self._inherited = inspect.getattr_static(self._class, name)
        try:
            setattr(self._class, name, self)
        except TypeError:
            raise ConfigError(
                f"Fault.resource cannot change the built-in type {self._class.__name__}. "
                "Wrap it in an object of your own, or use Fault.error on the tool."
            ) from None

    def __get__(self, instance: object, owner: type) -> Any:
        method = self._inherited
        if hasattr(method, "__get__"):
            method = method.__get__(instance, owner)
        is_target = self._resource is instance or self._resource is self._class
        return self._guarded(method) if is_target else method

    def undo(self) -> None:
        if self._class is not None:
            if self._original is _ABSENT:
                delattr(self._class, self._name)
            else:
                setattr(self._class, self._name, self._original)
        elif self._original is _ABSENT:
            vars(self._resource).pop(self._name, None)
        else:
            vars(self._resource)[self._name] = self._original

    def _fail_if_due(self) -> None:
        # A thread that was started without the run's context meets every fault.
        this_run = _this_run.get()
        with _lock:
            ours = (f for f in self.faults if this_run is None or f in this_run)
            due = next((f for f in ours if f.times is None or f.fired < f.times), None)
            if due is None:
                return
            due.fired += 1
        raise due.make_error()

    def _guarded(self, method: Callable[..., Any]) -> Callable[..., Any]:
        """The method, of the same kind, failing at the moment when the real one would."""

        def plain(*args: Any, **kwargs: Any) -> Any:
            self._fail_if_due()
            return method(*args, **kwargs)

        def generator(*args: Any, **kwargs: Any) -> Any:
            return (yield from plain(*args, **kwargs))

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            return await plain(*args, **kwargs)

        async def async_generator(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
            async for item in plain(*args, **kwargs):
                yield item

        wrapper: Callable[..., Any] = plain
        if inspect.isgeneratorfunction(method):
            wrapper = generator
        elif inspect.iscoroutinefunction(method):
            wrapper = coroutine
        elif inspect.isasyncgenfunction(method):
            wrapper = async_generator
        return functools.wraps(method)(wrapper)


def _class_of(resource: object) -> type:
    return resource if isinstance(resource, type) else type(resource)
