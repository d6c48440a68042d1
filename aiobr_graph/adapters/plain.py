"""Recording an agent that is plain Python, by a decorator on its tools."""

import asyncio
import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar, cast, overload

from aiobr_graph.adapters.advising import AdvisedCall, is_advice
from aiobr_graph.adapters.error_isolation import error_text, log, snapshot
from aiobr_graph.adapters.live_run import LiveRun
from aiobr_graph.adapters.recording import Recording, RunContext, entered
from aiobr_graph.ledger import Ledger
from aiobr_graph.model.errors import UsageError

__all__ = ["Recorder"]

F = TypeVar("F", bound=Callable[..., Any])


class Recorder(Recording):
    """Decorate tools with `tool`, and call them inside `with recorder.run(goal)`."""

    @overload
    def tool(self, function: F, /, *, name: str | None = None, advise: bool = False) -> F: ...
    @overload
    def tool(self, /, *, name: str | None = None, advise: bool = False) -> Callable[[F], F]: ...
    def tool(
        self, function: F | None = None, /, *, name: str | None = None, advise: bool = False
    ) -> Any:
        """Record each call as a step, whose trigger is `name` or else the function's own.

        It takes functions, methods, coroutines and generators. A generator's result is the list
        of what it yielded. With `advise`, a broken Guard or a known fix is added to its text, its
        dict or its exception, and an approved Guard raises PermissionError in place of the call.
        """
        if function is None:
            return functools.partial(self.tool, name=name, advise=advise)
        if not callable(function):
            raise UsageError(f"{function!r} is not a function; name a tool with tool(name=...)")
        named = function.func if isinstance(function, functools.partial) else function
        trigger = name or getattr(named, "__name__", type(named).__name__)
        warn = functools.cache(_warn_outside_a_run)

        def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> _RecordedCall:
            if is_advice(self._ledger, trigger):
                return _RecordedCall(self._ledger, None, trigger, None)
            context = self._context()
            if context is None:
                warn(trigger)
            # What a tool calls in its turn is not the agent's choice.
            run = context.run if context and not context.busy else None
            return _RecordedCall(self._ledger, run, trigger, _arguments(function, args, kwargs))

        def check(args: tuple[Any, ...], kwargs: dict[str, Any]) -> AdvisedCall | None:
            context, arguments = self._context(), _arguments(function, args, kwargs)
            if context and context.busy:
                return None
            call = self._advise(context.run if context else None, trigger, arguments)
            if call.refusal:
                with begin(args, kwargs):
                    raise PermissionError(call.refusal)
            return call

        wrapper = _wrapper_for(function)
        recorded = wrapper(function, begin)
        if advise and wrapper not in (_function, _coroutine):
            raise UsageError(f"{trigger} is a generator, which has no one result to add advice to")
        if advise:
            recorded = (_advised if wrapper is _function else _advised_coroutine)(recorded, check)
        return cast(F, functools.wraps(function)(recorded))

    def tools(self) -> list[Callable[..., str]]:
        """`recall` and `suggest`, as functions to offer the model."""
        return self._advice()


def _warn_outside_a_run(trigger: str) -> None:
    log.warning(
        "%s was called outside `with recorder.run(...)`, so it is not recorded. A new thread is "
        "outside too, unless it is started through contextvars.copy_context().run",
        trigger,
    )


def _arguments(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    try:
        signature = inspect.signature(function)
        bound = signature.bind(*args, **kwargs).arguments
    except (TypeError, ValueError):
        return {"args": args, **kwargs} if args else kwargs
    named: dict[str, Any] = {}
    for position, (key, value) in enumerate(bound.items()):
        if signature.parameters[key].kind is inspect.Parameter.VAR_KEYWORD:
            named |= value
        elif position or key not in ("self", "cls"):
            named[key] = value
    return named


class _RecordedCall:
    """One call of a tool, which is recorded as its `with` block ends."""

    def __init__(self, ledger: Ledger, run: LiveRun | None, trigger: str, arguments: Any) -> None:
        self._ledger, self._run = ledger, run
        self._call = run.start(run.expect(trigger, arguments)) if run else None
        self.result: Any = None

    def inside(self) -> AbstractContextManager[None]:
        if self._run is None:
            return nullcontext()
        return entered(self._ledger, RunContext(self._run, busy=True))

    def yielded(self, item: Any) -> Any:
        if self._run:
            self.result.append(snapshot(item))
        return item

    def __enter__(self) -> "_RecordedCall":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._run and self._call:
            self._run.complete(self._call, self.result, error=error)


_Begin = Callable[[tuple[Any, ...], dict[str, Any]], _RecordedCall]


def _wrapper_for(function: Any) -> Callable[[Any, _Begin], Callable[..., Any]]:
    for target in (function, type(function).__call__):
        if inspect.iscoroutinefunction(target):
            return _coroutine
        if inspect.isasyncgenfunction(target):
            return _async_generator
        if inspect.isgeneratorfunction(target):
            return _generator
    return _function


def _function(function: Any, begin: _Begin) -> Callable[..., Any]:
    def recorded(*args: Any, **kwargs: Any) -> Any:
        with begin(args, kwargs) as call, call.inside():
            call.result = function(*args, **kwargs)
            return call.result

    return recorded


def _coroutine(function: Any, begin: _Begin) -> Callable[..., Any]:
    async def recorded(*args: Any, **kwargs: Any) -> Any:
        with begin(args, kwargs) as call, call.inside():
            call.result = await function(*args, **kwargs)
            return call.result

    return recorded


def _generator(function: Any, begin: _Begin) -> Callable[..., Any]:
    def recorded(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with begin(args, kwargs) as call:
            call.result, items = [], function(*args, **kwargs)
            advance, sent = items.send, None
            while True:
                try:
                    with call.inside():
                        item = advance(sent)
                except StopIteration as stop:
                    return stop.value
                try:
                    advance, sent = items.send, (yield call.yielded(item))
                except BaseException as error:
                    advance, sent = items.throw, error

    return recorded


def _async_generator(function: Any, begin: _Begin) -> Callable[..., Any]:
    async def recorded(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with begin(args, kwargs) as call:
            call.result, items = [], function(*args, **kwargs)
            advance, sent = items.asend, None
            while True:
                try:
                    with call.inside():
                        item = await advance(sent)
                except StopAsyncIteration:
                    return
                try:
                    advance, sent = items.asend, (yield call.yielded(item))
                except BaseException as error:
                    advance, sent = items.athrow, error

    return recorded


_Check = Callable[[tuple[Any, ...], dict[str, Any]], AdvisedCall | None]


def _advised(function: Any, check: _Check) -> Callable[..., Any]:
    def advised(*args: Any, **kwargs: Any) -> Any:
        call = check(args, kwargs)
        try:
            return _with_warning(call, function(*args, **kwargs))
        except Exception as error:
            _add_fix(call, error)
            raise

    return advised


def _advised_coroutine(function: Any, check: _Check) -> Callable[..., Any]:
    async def advised(*args: Any, **kwargs: Any) -> Any:
        call = await asyncio.to_thread(check, args, kwargs)
        try:
            return _with_warning(call, await function(*args, **kwargs))
        except Exception as error:
            await asyncio.to_thread(_add_fix, call, error)
            raise

    return advised


def _with_warning(call: AdvisedCall | None, result: Any) -> Any:
    if not (text := call.addition(None) if call else ""):
        return result
    if type(result) is dict:
        return result | {"aiobr": text.strip()}
    return result + text if type(result) is str else result


def _add_fix(call: AdvisedCall | None, error: Exception) -> None:
    """Most loops show the model `str(error)`, which leaves notes out."""
    if text := call.addition(error_text(error)) if call else "":
        if error.args == (str(error),):
            error.args = (f"{error}{text}",)
        else:
            error.add_note(text.strip())
