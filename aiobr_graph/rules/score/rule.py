"""From the runs to the derived graph `score`, and to the lessons."""

from collections.abc import Mapping

from aiobr_graph.model.experience import Experience, Lesson
from aiobr_graph.rdf.terms import Triple
from aiobr_graph.rules.compress.effects import Effects
from aiobr_graph.rules.score.choice_lessons import choice_lessons
from aiobr_graph.rules.score.differences import Attempts
from aiobr_graph.rules.score.error_lessons import error_lessons
from aiobr_graph.rules.score.situations import survey
from aiobr_graph.rules.score.triples import diagnosis_triples, score_triples


def derive_branches(
    experience: Experience, effects: Effects, approved: Mapping[str, str]
) -> tuple[list[Triple], list[Lesson]]:
    """`approved` has the advice that a person has allowed, by its lesson's IRI."""
    atlas = survey(experience)
    triples = [*score_triples(atlas), *diagnosis_triples(Attempts(experience, effects))]
    return triples, [*choice_lessons(atlas), *error_lessons(atlas, approved)]
