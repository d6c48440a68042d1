"""Modules that load at their first use, so that a command pays only for those that it needs."""

import builtins
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from types import SimpleNamespace
from typing import Any

_lock = threading.Lock()


@contextmanager
def lazy_imports() -> Iterator[None]:
    """Defer the block's imports, which must be of modules: `import a` or `from a.b import c`.

    They stay import statements, so that mypy, ruff and import-linter read them as any other.
    """
    importer = sys._getframe(2).f_globals

    def defer(
        name: str,
        globals: dict[str, Any] | None = None,
        locals: dict[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> Any:
        if globals is not importer:
            return eager(name, globals, locals, fromlist, level)
        if not fromlist:
            assert "." not in name, f"write `import {name}` as `from package import module`"
            return LazyModule(name, importer)
        return SimpleNamespace(**{m: LazyModule(f"{name}.{m}", importer) for m in fromlist})

    with _lock:
        eager = builtins.__import__
        vars(builtins)["__import__"] = defer
        try:
            yield
        finally:
            builtins.__import__ = eager


class LazyModule:
    """Stands for a module among an importer's globals, and at first use gives its place to it."""

    def __init__(self, name: str, importer: dict[str, Any]) -> None:
        self.__name = name
        self.__importer = importer

    def __getattr__(self, attribute: str) -> Any:
        module = import_module(self.__name)
        names = self.__importer
        names.update({name: module for name, value in names.copy().items() if value is self})
        return getattr(module, attribute)
