from datetime import datetime

from hypothesis import given
from hypothesis import strategies as st

from aiobr_graph import InvalidDataError, Settings, Step
from aiobr_graph.rdf.trajectories import step_triples
from aiobr_graph.rdf.validation import shacl
from aiobr_graph.store.intake import Intake

RUN = "urn:aiobr:x/run/1"
VALUES = [None, "", "a", '"', "ok", "error", 0, 7, 0.5, 1.5, True, [], {"a": 1}, datetime(9, 1, 1)]
FIELDS = "arguments result error status transition_type confidence cue said started_at"


def passes(position, triples):
    try:
        shacl.require_valid_step(RUN, position, triples)
    except InvalidDataError:
        return False
    return True


@given(st.sampled_from(["trigger", *FIELDS.split()]), st.permutations(VALUES))
def test_a_kept_verdict_is_the_one_that_the_engine_would_give(field, values):
    steps = [
        step_triples(
            RUN, Intake(Settings()).step(Step(**{"trigger": "t", field: value}), RUN, n, {})
        )
        for n, value in enumerate(values, 1)
    ]
    kept = [passes(n, triples) for n, triples in enumerate(steps, 1)]
    for n, triples in enumerate(steps, 1):
        shacl._passed.clear()
        assert passes(n, triples) == kept[n - 1], values[n - 1]


def test_a_property_whose_values_a_shape_judges_is_part_of_the_form():
    free = {name.rpartition("/")[2][:-1] for name in shacl._free_properties()}
    assert {"result", "cue", "after"} <= free
    assert free.isdisjoint({"status", "confidence", "outcome", "worldVersion", "scope"})
