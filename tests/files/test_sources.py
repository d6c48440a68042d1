import gzip
import io
import json
import os
import re
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiobr_graph.files import limits
from aiobr_graph.files.compression import zstd
from aiobr_graph.files.json_records import HALF_WRITTEN, TORN, read_records
from aiobr_graph.files.sources import find_sources, text_source
from aiobr_graph.model.errors import UnreadableError

TEXT = '{"a": "退款 🙏"}\n{"b": 2}\n'
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"]


def records(text, notices=None):
    told = [] if notices is None else notices
    found = read_records(text_source("f", text), lambda what, where: told.append((what, where)))
    return [(record.line, record.value) for record in found]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstd.compress])
def test_every_encoding_and_line_end_gives_the_same_text(encoding, pack):
    text = TEXT * 9000
    assert text_source("f", pack(text.replace("\n", "\r\n").encode(encoding))).read() == text


def test_invalid_encoding_is_refused_with_its_line():
    with pytest.raises(UnreadableError, match=r"f:3  is not UTF-8 text \(byte 0xe9\)"):
        text_source("f", b"a\nb\ncaf\xe9 \n").read()


@pytest.mark.parametrize(("name", "pack"), [("gzip", gzip.compress), ("Zstandard", zstd.compress)])
def test_damaged_packing_is_refused(name, pack):
    with pytest.raises(UnreadableError, match=f"f  is damaged {name}, near byte"):
        text_source("f", pack(TEXT.encode())[:-9]).read()


def test_size_is_limited_after_decompression(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CHARACTERS", 100_000)
    with pytest.raises(UnreadableError, match="limit of 100,000 characters"):
        text_source("f", "x" * 200_000).read()
    with pytest.raises(UnreadableError, match="f:2  is larger than the limit"):
        records("{}\n" + "x" * 200_000)
    with pytest.raises(UnreadableError, match="unpacks to more than"):
        records(gzip.compress(b"\n" * 5_000_000))
    assert len(records("{}\n" * 50_000)) == 50_000


def test_folder_is_walked_in_order_past_hidden_folders_loops_and_pipes(tmp_path):
    top = tmp_path / ".logs"
    for name in ("b/2", "b/1", "a b", ".git/config", "c"):
        (top / name).parent.mkdir(exist_ok=True, parents=True)
        (top / name).write_text(name)
    (top / "b" / "loop").symlink_to(top)
    (top / "dangling").symlink_to("nowhere")
    os.mkfifo(top / "pipe")
    sources = list(find_sources([top]))
    assert [source.read() for source in sources] == ["a b", "b/1", "b/2", "c"]
    assert all(source.in_folder for source in sources)


def test_missing_path_is_named():
    with pytest.raises(UnreadableError, match="no such place  cannot be read"):
        list(find_sources(["no such place"]))


def test_stdin_and_a_named_pipe_can_be_read_twice(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TEXT.encode()))))
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=(TEXT.encode(),)).start()
    sources = list(find_sources(["-", pipe]))
    assert [source.read() for source in sources * 2] == [TEXT] * 4


@given(st.integers(195, 205), st.text('[]{}"\\ a'))
def test_nesting_is_limited_whatever_the_strings_hold(depth, text):
    document = "\n" + f"[{json.dumps(text)}," * depth + "0" + "]" * depth
    if depth > limits.MAX_NESTING:
        with pytest.raises(UnreadableError, match="f:2  is nested deeper"):
            records(document)
    else:
        assert records(document)[0][1][0] == text


def test_values_are_found_however_they_are_laid_out():
    assert records('\n{"a": 1}\n\n \n{"a": 2}{"a": 3}') == [
        (2, {"a": 1}),
        (5, {"a": 2}),
        (5, {"a": 3}),
    ]
    assert records('{\n "a": 1\n}\n{\n "a": 2\n}\n') == [(1, {"a": 1}), (4, {"a": 2})]


def test_half_written_last_line_is_left_even_inside_a_character():
    notices = []
    assert records(b'{"a": 1}\n{"a": "\xe9\x80', notices) == [(1, {"a": 1})]
    assert notices == [(HALF_WRITTEN, "f:2")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1}\n{"a": no}\n{"a": 1}\n', "f:2  is not valid JSON: Expecting value"),
        ('{"a" 1}\n{"a": 1}\n', "f:1  is not valid JSON"),
        ('{\n "a": 1,\n "b" 2\n}', "f:3  is not valid JSON: Expecting ':' delimiter at column 6"),
        ('[\n{"a": 1},\n{"a": 2} {"a": 3}]', "f:3  is not valid JSON"),
    ],
)
def test_malformed_json_is_refused_at_its_line(text, message):
    with pytest.raises(UnreadableError, match=message):
        records(text)


@pytest.mark.parametrize("gap", [b"\n", b"", b"\0\0\0"])
@pytest.mark.parametrize("before", [0, 1])
def test_line_torn_at_any_byte_loses_only_itself(gap, before):
    line = json.dumps({"type": "退款\n", "b": [{"c": -1.5e30}, True, None]}, ensure_ascii=False)
    whole = b'{"type": 1}\n'
    for cut in range(2, len(line.encode())):
        notices = []
        found = records(whole * before + line.encode()[:cut] + gap + whole * 2, notices)
        # A record that goes on where a value was due cannot be told from that value.
        due = gap == b"" and re.search(rb"(:|\[|[}e],) ?\Z", line.encode()[:cut]) is not None
        assert [value for _, value in found] == [{"type": 1}] * (before + 2 - due), cut
        assert notices == [(TORN, f"f:{before + 1}")]


def test_numbers_that_json_cannot_hold_stay_text():
    huge = "9" * 5000
    assert records(f"[NaN, -Infinity, 1e999, {huge}]")[0][1] == ["NaN", "-Infinity", "1e999", huge]
