import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiobr_graph.text.words import STOP_WORDS, fold, is_character, parts, split, stem, terms


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Ada's get_order v2.1", "Ada s get order v2 1"),
        ("C, C++17, F# and g++; issue#4, a+b, i++j", "C C++ 17 F# and g++ issue 4 a b i j"),
        ("«C++» और कमज़ोर दिल", "C++ और कमज़ोर दिल"),
        ("বাংলা ভাষা", "বাংলা ভাষা"),
        ("用C#写k8s。", "用 C# 写 k8s"),
        ("ｶﾞｽとＡＢＣ", "ガ ス と ABC"),
        ("น้อง", "น้ อ ง"),
        ("co\xadop a\u200bb ❤️🚀 ©", "coop a b ❤ 🚀"),
    ],
)
def test_text_is_split_into_words(text, words):
    assert split(text) == words.split()


@pytest.mark.parametrize(
    "spelled",
    ["fetch Invoice Totals", "HTTP Server", "parse JSON", "utf8 Decode", "größte Zahl", "URLs"],
)
def test_a_camel_case_name_has_parts(spelled):
    assert parts(spelled.replace(" ", "")) == spelled.split()


@pytest.mark.parametrize(
    "forms",
    [
        "pay Paid paying PAYS",
        "café CAFE cafe\u0301s",
        "Straße strasse",
        "İstanbul istanbul",
        "папка папке Папками",
        "ёлка елки",
        "місто місті",
        "λόγος ΛΟΓΟΙ λόγου",
        "بريد البريد بالبريد والبريد للبريد بَرِيد",
        "فاتورة الفاتورة",
        "کتاب کتاب\u200cها كتاب",
        "בית הבית בבית ובבית בַּיִת",
        "लड़का लड़कों",
        "புத்தகம் புத்தகங்கள்",
        "42 ٤٢ ४२",
    ],
)
def test_the_forms_of_a_word_have_one_term(forms):
    assert len(terms(forms)) == len(forms.split())
    assert len(set(terms(forms))) == 1


@pytest.mark.parametrize(
    "words", ["C C++ C#", "दाल दिल दल", "か が", "ป่ ป้ ป", "use us", "cans can"]
)
def test_different_words_have_different_stems(words):
    assert len(set(map(stem, split(words)))) == len(words.split())


def test_terms_are_the_stems_of_what_a_text_is_about():
    assert terms("Hi, please cancelOrders for 北京市的猫") == [
        "cancel",
        "order",
        "北京",
        "京市",
        "猫",
    ]


@given(st.text(st.characters(max_codepoint=127) | st.sampled_from("C+#_")))
def test_the_quick_path_for_ascii_splits_as_the_full_one(text):
    assert [*split(text), "é"] == split(f"{text} é")


@given(st.text(st.characters() | st.sampled_from("\ud800\u0301\u0640\u064e\u200dאبकก ")))
def test_any_word_has_a_stem_with_no_space_or_quote_in_it(text):
    for word in split(text):
        assert "".join(parts(word)) == word
        assert stem(word).split() == [stem(word)]
        assert '"' not in stem(word)
        assert (stem(word) in STOP_WORDS) == (fold(word) in STOP_WORDS)
        assert is_character(word) == is_character(stem(word))


def test_plain_english_does_not_load_the_unicode_library():
    code = (
        "import sys; from aiobr_graph.text.words import terms;"
        "print(terms('the fetchOrders'), 'regex' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed == "['fetch', 'order'] False\n"
