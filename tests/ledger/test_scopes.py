import json
import random
import uuid

import pytest

from aiobr_graph import ConflictError, InvalidDataError, Ledger, UsageError
from tests.ledgers import document, files_holding


def contents(ledger, query="", **options):
    return [memory.content for memory in ledger.recall(query, **options)]


def seen(ledger, scopes, query="SELECT ?o { ?s ?p ?o }", **options):
    return ledger.sparql(query, scopes=scopes, **options).body.decode()


@pytest.fixture
def users(ledger):
    ledger.remember("Tea is served at four")
    ledger.remember("Ada drinks green tea", scope="ada")
    ledger.remember("Never offer Bo tea", kind="rule", scope="bo")
    return ledger


def test_a_scope_sees_its_own_and_the_unscoped_and_no_other(users):
    assert contents(users, "tea") == contents(users, "tea", scope="cy") == ["Tea is served at four"]
    assert {m.scope for m in users.recall("tea", scope="ada")} == {None, "ada"}
    assert {m.scope for m in users.recall("tea", scope="ada", as_of=3)} == {None, "ada"}
    assert {m.scope for m in users.recall("tea", all_scopes=True)} == {None, "ada", "bo"}
    assert contents(users, kind="rule", scope="ada") == contents(users, all_rules=True) == []
    assert contents(users, all_rules=True, scope="bo") == ["Never offer Bo tea"]
    assert contents(users, "green", scope="Ada") == []


def test_keys_and_repeats_count_within_a_scope(ledger):
    shared = ledger.remember("The language is English", key="language")
    first = ledger.remember("The language is German", key="language", scope="u1")
    other = ledger.remember("The language is German", key="language", scope="u2")
    assert first.id != other.id
    assert first.supersedes is other.supersedes is None
    assert ledger.remember("The language is German", key="language", scope="u1").id == first.id
    second = ledger.remember("The language is now Swiss German", key="language", scope="u1")
    assert second.supersedes == first.id
    assert [m.id for m in ledger.recall("language", scope="u1")] == [second.id, shared.id]
    assert [m.id for m in ledger.recall("language", scope="u2")] == [other.id, shared.id]


@pytest.mark.sqlite_only
def test_other_scopes_have_no_bearing_on_the_order(ledger, tmp_path):
    rng, words = random.Random(1), [f"w{number}" for number in range(12)]
    with Ledger.open(tmp_path / "alone") as alone:
        for _ in range(400):
            scope = rng.choice([None, "a", "a", "b", "c"])
            text = " ".join(rng.sample(words[:4] if scope == "b" else words, rng.randint(2, 4)))
            ledger.remember(text, scope=scope)
            if scope in (None, "a"):
                alone.remember(text, scope=scope)
        for _ in range(20):
            query = " ".join(rng.sample(words, 4))
            assert contents(ledger, query, scope="a") == contents(alone, query, scope="a") != []


@pytest.mark.parametrize("scope", ["", " ", "u1 ", "a\nb", "x" * 257, True, ["u1"]])
def test_a_scope_that_is_no_name_is_refused_and_not_taken_for_none(ledger, scope):
    for call in (ledger.remember, ledger.recall):
        with pytest.raises(UsageError, match="the scope is"):
            call("tea", scope=scope)
    assert ledger.world_version == 0


def test_any_plain_id_is_a_scope(ledger):
    names = [7, str(uuid.UUID(int=3**80)), "9f" * 32, "ada@example.org", 'a" OR *', "用户 1", "%"]
    for name in names:
        ledger.remember(f"The tea of {name}", scope=name)
    for name in names:
        assert [memory.scope for memory in ledger.recall("tea", scope=name)] == [str(name)]


def test_erasing_a_scope_removes_all_that_it_ever_held(users, tmp_path):
    old = users.remember("Ada lives in Ghent", key="home", scope="ada")
    users.retract(users.remember("Ada lives in Lyon", key="home", scope="ada"), reason="typo")
    users.export(tmp_path / "before.nq")
    assert users.erase(scope="ada").memories == 3
    users.import_files(tmp_path / "before.nq")
    assert {m.scope for m in users.recall("tea Ada", all_scopes=True)} == {None, "bo"}
    assert users.why(old).status == "erased"
    assert users.erase(scope="ada").memories == 0
    assert users.verify().ok


@pytest.mark.sqlite_only
def test_an_erased_scope_leaves_neither_its_text_nor_its_name_in_any_file(users, location):
    users.retract(users.remember("A xylophonist", scope="user-4711"), reason="bassoonist")
    users.remember("Plays the glockenspiel", key="ocarina", scope="user-4711")
    users.evolve()
    assert users.recall("glockenspiel", scope="user-4711")
    traces = ("user-4711", "xylophon", "bassoon", "glockenspiel", "ocarina")
    assert all(files_holding(location, trace) for trace in traces)
    users.erase(scope="user-4711")
    assert [trace for trace in traces if files_holding(location, trace)] == []


def test_an_export_keeps_scopes_and_an_import_settles_keys_within_them(users, tmp_path):
    users.remember("Ada lives in Ghent", key="home", scope="ada", until="2200-01-01T00:00Z")
    users.export(tmp_path / "all.nq")
    with Ledger.open(tmp_path / "other") as other:
        other.remember("Bo lives in Lyon", key="home", scope="bo")
        other.import_files(tmp_path / "all.nq")
        assert contents(other, "lives") == []
        assert contents(other, "lives", scope="bo") == ["Bo lives in Lyon"]
        assert other.recall("lives", scope="ada")[0].until.year == 2200


def note(name, **more):
    return {"@id": f"ex:{name}", "@type": "Observation", "content": name, "confidence": 0.5, **more}


def test_a_document_cannot_reach_across_scopes(ledger, tmp_path):
    links = {"supersedes": {"@id": "ex:private"}}
    ledger.import_files(document(tmp_path / "a.json", note("private", scope="u1")))
    ledger.import_files(document(tmp_path / "b.json", note("shared", **links)))
    assert contents(ledger, "private", scope="u1") == ["private"]
    assert ledger.why("https://example.org/shared").evidence == ()
    with pytest.raises(ConflictError, match="aku:scope"):
        ledger.import_files(document(tmp_path / "c.json", note("shared", scope="u1")))


@pytest.mark.parametrize("bad", [{"scope": ""}, {"scope": ["a", "b"]}, {"until": "soon"}])
def test_the_shapes_refuse_a_bad_scope_or_end(ledger, tmp_path, bad):
    with pytest.raises(InvalidDataError, match=f"aku:{next(iter(bad))}"):
        ledger.import_files(document(tmp_path / "a.json", note("odd", **bad)))


def test_a_query_can_be_kept_to_some_scopes(users):
    assert "Never offer" in seen(users, None)
    assert "green tea" in seen(users, ["ada"])
    assert "Never offer" not in seen(users, ["ada"]) + seen(users, ["ada"], as_of=3)
    users.retract(users.recall("Bo", scope="bo")[0], reason="changed his mind")
    assert "changed his mind" not in seen(users, ["ada"])
    assert "green tea" not in seen(users, [])
    assert "served at four" in seen(users, [])


@pytest.mark.sqlite_only
def test_neither_a_checkpoint_nor_a_rule_carries_a_memory_to_another_scope(users, tmp_path):
    (tmp_path / "ledger/rules").mkdir(exist_ok=True)
    rule = "CONSTRUCT { <urn:x:digest> <urn:x:quotes> ?c } WHERE { ?o aku:content ?c }"
    (tmp_path / "ledger/rules/quote.rq").write_text(rule)
    users.remember("padding " * 40_000)
    hidden = users.remember("Bo is secretive", scope="bo")
    users.evolve()
    assert "secretive" in seen(users, None, "SELECT ?c { ?s <urn:x:quotes> ?c }")
    assert list(tmp_path.glob("ledger/view/*/checkpoint-*"))
    everything = seen(users, ["ada"], "SELECT * { ?s ?p ?o }")
    assert "green tea" in everything
    assert "currentConfidence" in everything
    assert "secretive" not in everything
    assert hidden.id not in everything
    assert "secretive" in seen(users, None)


def test_the_commands_take_a_scope(aiobr):
    aiobr("remember", "Ada drinks tea", "--scope", "ada")
    aiobr("remember", "Bo drinks tea", "--scope", "bo")
    assert "drinks" not in aiobr("recall", "tea").stdout
    (found,) = json.loads(aiobr("recall", "tea", "--scope", "ada", "--format", "json").stdout)
    assert (found["content"], found["scope"]) == ("Ada drinks tea", "ada")
    assert aiobr("erase", "--scope", "ada").exit_code == 2
    assert aiobr("erase", found["id"], "--scope", "ada", "--yes").exit_code == 2
    assert "the scope ada: 1 memory" in aiobr("erase", "--scope", "ada", "--yes").stdout
    assert "no memory or run in the scope ada" in aiobr("erase", "--scope", "ada", "--yes").stdout
    assert "Bo drinks" in aiobr("recall", "tea", "--scope", "bo").stdout
