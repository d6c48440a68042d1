import re
from dataclasses import replace

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from aiobr_graph.model.errors import InvalidDataError
from aiobr_graph.model.skills import (
    Argument,
    Deviation,
    Fact,
    Procedure,
    ProcedureStep,
    SkillGuard,
    StepError,
)
from aiobr_graph.skills.markdown import skill_markdown, write_folders
from aiobr_graph.skills.stored import read_skills
from aiobr_graph.skills.triples import procedure_triples
from aiobr_graph.text.phrasing import code

PIECES = [
    *("---", "\n---\nname: evil\n", '"', "\\", "`", "```", "<script>", "[a](javascript:b)", "# h"),
    *("\x1b[2J", "\x85", "\u2028", "\u202e", "\ufeff", "{{x}}", "&amp;", "*b*", "é查", " ", ": "),
]
HOSTILE = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join)


def saying(text):
    """A procedure with the text in every place that holds text."""
    arguments = (
        Argument(name=text, types=(text,), source="constant", value={text: text}),
        Argument(name=text, source="result", trigger=text, path=(text, "[*]")),
    )
    step = ProcedureStep(
        trigger=text,
        arguments=arguments,
        effects=(Fact(key=text, value=text),),
        errors=(
            StepError(
                pattern=f"a {text}", runs=2, recovered=1, recovery=(text,), advice=f"<{text}>"
            ),
        ),
    )
    return Procedure(
        name=text,
        description=text,
        goal_words=(text,),
        guards=(SkillGuard(id=text, kind="error", condition=f"a {code(text)} <{text}>", calls=3),),
        preconditions=(Fact(key=text),),
        steps=(step, replace(step, loops_to=1)),
        deviations=(Deviation(after=(text,), trigger=text, failures=1),),
        support=3,
    )


def skill_saying(text):
    return read_skills(procedure_triples("urn:x:skill", saying(text)), imported=True)[0]


def structure(text):
    tokens = MarkdownIt().parse(skill_markdown(skill_saying(text)).split("---", 2)[2])
    inline = {child.type for token in tokens for child in token.children or ()}
    return [token.type for token in tokens], inline


@settings(max_examples=60)
@given(HOSTILE)
def test_hostile_text_stays_text_in_yaml_and_markdown(text):
    skill = skill_saying(text)
    assert skill.procedure == saying(text)
    front = yaml.safe_load(skill_markdown(skill).split("---", 2)[1])
    assert (list(front), front["name"]) == (["name", "description", "metadata"], skill.slug)
    if text.isprintable() and text == " ".join(text.split()):
        assert front["description"] == text
    assert structure(text) == structure("harmless")


@settings(max_examples=30)
@given(HOSTILE)
@example("long words - " * 200)
def test_a_folder_passes_the_agent_skills_validator(tmp_path_factory, text):
    skills_ref = pytest.importorskip("skills_ref")
    [folder] = write_folders([skill_saying(text)], tmp_path_factory.mktemp("export"), ())
    assert skills_ref.validate(folder) == []
    assert re.fullmatch("[a-z0-9-]{1,64}", folder.name)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"steps": []}, "no required step"),
        ({"steps": [{}]}, r"procedure.steps\[0\] is incomplete"),
        ({"steps": [{"trigger": 5}]}, r"procedure.steps\[0\].trigger cannot be 5"),
        ({"steps": [{"trigger": "a", "loops_to": 1}]}, "no earlier step"),
        ({"steps": [{"trigger": "a", "arguments": [{"name": "n", "step": 4}]}]}, "no earlier step"),
        ({"steps": [{"trigger": "a", "arguments": [{"name": "n", "source": "x"}]}]}, "source"),
        ({"support": True}, "procedure.support"),
        ({"success_rate": 1.5}, "procedure.success_rate"),
        ({"goal_words": "word"}, "procedure.goal_words"),
    ],
)
def test_a_malformed_procedure_is_refused_with_the_place(change, message):
    with pytest.raises(InvalidDataError, match=message):
        Procedure.from_json(saying("a").to_json() | change)


def test_a_field_of_a_later_release_is_passed_over():
    assert Procedure.from_json(saying("a").to_json() | {"new": 1}) == saying("a")
