from aiobr_graph.recall import lexicon
from aiobr_graph.text.words import stem


def test_what_is_given_as_a_term_is_one():
    lists = [value for value in vars(lexicon).values() if isinstance(value, frozenset)]
    given = [term for terms in lists for term in terms if not term.isascii()]
    assert list(map(stem, given)) == given != []
