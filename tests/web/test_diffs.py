import pytest

from aiobr_graph.web.diffs import split_edits

PATCH = "*** Begin Patch\n*** Update File: a.md\n@@\n same\n--- a rule\n+new\n*** End Patch\n"


@pytest.mark.parametrize("old", ["old_string", "oldText", "old_str"])
def test_old_and_new_text_become_a_diff_and_the_rest_stays(old):
    edit = {"path": "a.py", old: "a\n  b\nc", old.replace("old", "new"): "a\n    b\nc"}
    assert split_edits(edit) == (
        {"path": "a.py"},
        [("", " a"), ("removed", "-  b"), ("added", "+    b"), ("", " c")],
    )


def test_several_edits_keep_their_options():
    edits = [{"old_string": "a", "new_string": ""}, {"old_string": "", "new_string": "b", "all": 1}]
    assert split_edits({"edits": edits}) == (
        {},
        [("heading", "Edit 1"), ("removed", "-a"), ("heading", "Edit 2, all=1"), ("added", "+b")],
    )


@pytest.mark.parametrize("arguments", [PATCH, {"input": PATCH}, {"cmd": f"x <<E\n{PATCH}"}])
def test_a_patch_is_coloured_wherever_it_is_given(arguments):
    rest, lines = split_edits(arguments)
    assert not rest
    assert lines[-4:-1] == [("", " same"), ("removed", "--- a rule"), ("added", "+new")]


@pytest.mark.parametrize(
    "arguments",
    [None, "- a\n+ b", {"old_text": "a"}, {"old_str": "a", "new_str": "a"}, {"edits": [1, {}]}],
)
def test_what_is_no_edit_is_left_whole(arguments):
    assert split_edits(arguments) == (arguments, [])
