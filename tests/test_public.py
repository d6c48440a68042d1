import inspect
import re
import typing

import pytest

import aiobr_graph


def annotated(value):
    yield value
    if inspect.isclass(value):
        for name, member in inspect.getmembers(value):
            member = member.fget if isinstance(member, property) else member
            if not name.startswith("_") and inspect.isroutine(member):
                yield member
                if inspect.isfunction(member):
                    yield from typing.get_overloads(member)


@pytest.mark.parametrize("name", aiobr_graph.__all__)
def test_every_public_annotation_can_be_evaluated(name):
    for each in annotated(getattr(aiobr_graph, name)):
        hints = typing.get_type_hints(each)
        assert "return" in hints or not inspect.isfunction(each), each


def test_score_is_typed_by_whether_it_is_given_a_run():
    overloads = typing.get_overloads(aiobr_graph.Ledger.score)
    rule, of_run = map(typing.get_type_hints, overloads)
    assert (rule["run"], rule["return"]) == (type(None), aiobr_graph.Evolution)
    assert of_run["return"] is aiobr_graph.RunScore


def test_the_command_gives_the_packages_version(aiobr):
    assert re.fullmatch(r"\d+\.\d+\.\d+", aiobr_graph.__version__)
    assert aiobr("--version").stdout == f"aiobr, version {aiobr_graph.__version__}\n"
