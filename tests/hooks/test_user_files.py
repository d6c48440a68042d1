import json

from hypothesis import given
from hypothesis import strategies as st

from aiobr_graph.hooks.user_files import parsed, with_member, without_member

TEXT = st.text('a/*"\\,:]} é', max_size=4)
VALUES = st.recursive(
    st.none() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)
LISTS = st.lists(VALUES, max_size=3)
INDENTS = st.sampled_from([None, 2, "\t"])


@given(LISTS, VALUES, INDENTS)
def test_a_member_that_is_added_and_removed_leaves_the_text_as_it_was(items, value, indent):
    text = json.dumps({"list": items}, indent=indent)
    added = with_member(text, ["list"], None, value)
    assert parsed(added) == {"list": [*items, value]}
    assert without_member(added, ["list", len(items)]) == text


@given(LISTS)
def test_any_member_can_be_removed_from_among_comments(items):
    lines = json.dumps(items, indent=1).split("\n")
    text = "".join(f'{line} // a, "b\n' for line in lines)
    for place in range(len(items)):
        assert parsed(without_member(text, [place])) == items[:place] + items[place + 1 :]
