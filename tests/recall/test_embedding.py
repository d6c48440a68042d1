import sys

import pytest

from aiobr_graph import Ledger, UsageError

MODEL = "Xenova/all-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def model():
    pytest.importorskip("fastembed", reason="the semantic extra is not installed")
    from aiobr_graph.recall.embedding import Embedder

    try:
        Embedder(MODEL)
    except UsageError as error:
        pytest.skip(f"the model cannot be had: {error}")
    return MODEL


@pytest.fixture
def semantic(ledger, model):
    for text in ("Ada drives a red sedan", "Ada likes apples", "Invoices are sent monthly"):
        ledger.remember(text)
    ledger.config(embedder=model)
    return ledger


def test_a_memory_is_found_by_meaning_with_no_word_in_common(semantic):
    assert semantic.recall("automobile")[0].content == "Ada drives a red sedan"
    assert semantic.recall("billing schedule")[0].content == "Invoices are sent monthly"
    assert semantic.recall("automobile", kind="preference") == []


def test_meaning_follows_changes_retractions_and_the_past(semantic):
    old, before = semantic.recall("automobile")[0], semantic.world_version
    new = semantic.remember("Ada drives a blue sedan")
    assert [memory.id for memory in semantic.recall("automobile")][:2] == [new.id, old.id]
    semantic.retract(old)
    assert old.id not in [memory.id for memory in semantic.recall("automobile")]
    assert semantic.recall("automobile", as_of=before)[0] == old


def test_a_rule_that_applies_in_meaning_keeps_its_place(semantic):
    rule = semantic.remember("Never lend the company car to a visitor", kind="rule")
    assert [m.id for m in semantic.recall("borrowing a firm's vehicle", limit=1)] == [rule.id]
    assert rule.id not in [memory.id for memory in semantic.recall("fruit", limit=1)]


def test_vectors_are_shared_rebuilt_when_damaged_and_erased(semantic, tmp_path, monkeypatch):
    found = semantic.recall("automobile")
    with monkeypatch.context() as patch, Ledger.open(tmp_path / "ledger") as other:
        patch.delattr("aiobr_graph.recall.embedding.Embedder.memories")
        assert other.recall("automobile") == found
    (file,) = tmp_path.glob("ledger/view/*/vectors-*")
    file.write_bytes(b"damaged" * 999)
    with Ledger.open(tmp_path / "ledger") as other:
        assert other.recall("automobile") == found
        other.erase(found[0])
    assert not file.exists()
    assert found[0].id not in [memory.id for memory in semantic.recall("automobile")]


def test_a_folder_with_no_model_is_a_clear_error(model, tmp_path):
    with Ledger.open(tmp_path / "ledger", embedder=str(tmp_path)) as ledger:
        with pytest.raises(UsageError, match=r"cannot be loaded: it has no onnx/model\.onnx"):
            ledger.recall("x")
        assert ledger.remember("Writing needs no model").id


def test_meaning_finds_nothing_of_another_scope_or_past_its_end(semantic):
    own = semantic.remember("Bo rides a motorbike", scope="bo")
    semantic.remember("Cy rents a van", scope="cy")
    semantic.remember("Bo has a hired lorry", scope="bo", until="2001-01-01")
    found = {memory.content for memory in semantic.recall("vehicle", scope="bo")}
    assert {own.content, "Ada drives a red sedan"} <= found
    assert not found & {"Cy rents a van", "Bo has a hired lorry"}
    assert {memory.scope for memory in semantic.recall("vehicle")} == {None}
    assert {m.scope for m in semantic.recall("vehicle", all_scopes=True)} == {None, "bo", "cy"}


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastembed", None)
    extra = r"pip install .*\[semantic\]"
    with Ledger.open(tmp_path, embedder=MODEL) as ledger, pytest.raises(UsageError, match=extra):
        ledger.recall("x")
