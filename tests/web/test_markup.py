from html import unescape

from hypothesis import given
from hypothesis import strategies as st
from markupsafe import escape

from aiobr_graph.text.phrasing import code
from aiobr_graph.web.markup import marked, sentence

TEXTS = st.lists(st.sampled_from(["`", "``", " ", "<", "&", "a", "…", "\n", "run/" + "0" * 16]))


@given(TEXTS.map("".join), TEXTS.map("".join))
def test_stored_text_in_a_sentence_is_escaped_and_never_linked(one, other):
    html = sentence(f"<i> {code(one)} in run/{'1' * 16} step 3, {code(other)}.")
    first, second = (escape(" ".join(text.split()) or "\ufffd") for text in (one, other))
    link = f'<a href="/run/{"1" * 16}?step=3#step-3">run/{"1" * 16} step 3</a>'
    assert html == f"&lt;i&gt; <code>{first}</code> in {link}, <code>{second}</code>."


@given(TEXTS.map("".join), TEXTS.map("".join))
def test_any_text_can_be_a_sentence_and_marking_loses_none_of_it(one, other):
    assert "<a" not in sentence(one, None)
    plain = str(marked(one, other)).replace("<mark>", "").replace("</mark>", "")
    assert "<" not in plain and unescape(plain) == one
