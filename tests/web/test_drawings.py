from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from aiobr_graph.model.memories import DECAY_FUNCTIONS, Observation
from aiobr_graph.model.skills import Deviation, Procedure, ProcedureStep, StepError
from aiobr_graph.web.pages.memories import curve_of
from aiobr_graph.web.pages.skills import flow_of


@given(
    confidence=st.floats(0, 1),
    half_life=st.none() | st.floats(min_value=0, exclude_min=True, allow_infinity=False),
    decay=st.sampled_from(DECAY_FUNCTIONS),
    now=st.integers(0, 2**53),
)
def test_a_curve_stays_in_its_square_and_never_rises(confidence, half_life, decay, now):
    facts = {"confidence": confidence, "half_life": half_life, "decay": decay}
    curve = curve_of(Observation(id="a:", content="", kind="", world_version=7, **facts), now)
    points = [tuple(map(float, p.split(","))) for p in f"{curve.past} {curve.future}".split()]
    assert all(0 <= x <= 100 and 0 <= y <= 100 for x, y in points)
    assert all(a[0] <= b[0] and a[1] <= b[1] for a, b in pairwise(points))
    assert curve.past.endswith(f"{100 * curve.now:.2f},{100 * (1 - curve.current):.2f}")


def test_exceptions_hang_below_their_step_and_long_names_are_cut_to_the_box():
    steps = (
        ProcedureStep(trigger="查" * 40, errors=(StepError(pattern="no", runs=2),)),
        ProcedureStep(trigger="mcp://shop/pay", optional=True, repeats=True),
        ProcedureStep(trigger="check", loops_to=1),
    )
    deviations = (
        Deviation(after=(), trigger="check", failures=1),
        Deviation(after=("查" * 40, "check"), trigger=None, failures=3),
    )
    flow = flow_of(Procedure(name="", steps=steps, deviations=deviations, support=5))
    downwards = sorted([*flow.boxes, *flow.notes], key=lambda each: each.y)
    labels = ["goes to check", "查" * 15 + "…", "no", "pay", "check", "stops here"]
    assert [each.label for each in downwards] == labels
    assert all(below.y - above.y >= 46 for above, below in pairwise(downwards))
    assert (len(flow.skips), len(flow.loops), len(flow.edges)) == (1, 2, 4)
