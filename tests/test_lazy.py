import builtins
import gc
import importlib
import pkgutil
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

import aiobr_graph
from aiobr_graph.lazy import LazyModule, lazy_imports


@pytest.fixture
def importer(tmp_path, monkeypatch):
    """The globals of a module that has imported `costly` lazily."""
    (tmp_path / "costly.py").write_text("import time; time.sleep(0.02); answer = 42")
    monkeypatch.syspath_prepend(tmp_path)
    names = {"lazy_imports": lazy_imports}
    exec("with lazy_imports():\n import costly as c\n from xml import dom, sax", names)
    yield names
    sys.modules.pop("costly", None)


def test_a_module_loads_at_its_first_use_and_then_stands_in_its_own_place(importer):
    assert "costly" not in sys.modules
    assert importer["c"].answer == 42
    assert importer["c"] is sys.modules["costly"]
    assert importer["sax"].__name__ == "xml.sax"


def test_threads_that_meet_a_module_at_once_all_see_it_whole(importer):
    module, seen = importer["c"], []
    threads = [threading.Thread(target=lambda: seen.append(module.answer)) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert seen == [42] * 8


def test_other_modules_import_as_ever_while_a_block_is_open_and_after_it_fails():
    before, other = builtins.__import__, {}
    with suppress(ZeroDivisionError), lazy_imports():
        exec("from json import loads", other)
        raise ZeroDivisionError
    assert other["loads"]("1") == 1
    assert builtins.__import__ is before


def test_whatever_the_package_imports_lazily_is_a_module():
    for module in pkgutil.walk_packages(aiobr_graph.__path__, "aiobr_graph."):
        if not module.name.endswith("__main__"):
            # An extra may be absent.
            with suppress(ImportError, aiobr_graph.AiobrError):
                importlib.import_module(module.name)
    waiting = {o._LazyModule__name for o in gc.get_objects() if type(o) is LazyModule}
    for name in waiting:
        if name.startswith("aiobr_graph."):
            assert importlib.util.find_spec(name), name


def test_recording_a_step_loads_no_rule_and_no_large_library(tmp_path):
    program = (
        "import sys; from aiobr_graph import Ledger\n"
        "with Ledger.open(sys.argv[1]) as ledger: ledger.run().step('look')\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True).split()
    large = {"numpy", "scipy", "networkx", "rdflib", "pyld", "pyshacl", "aiobr_graph.rules"}
    assert large & set(loaded) == set()
