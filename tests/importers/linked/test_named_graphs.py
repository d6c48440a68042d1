import pytest

from aiobr_graph import ConflictError, InvalidDataError, Ledger, UsageError
from tests.ledgers import AKU, column, files_holding

TEAMS = "SELECT ?team { ?step aku:trigger ?n . ?tool <urn:e:name> ?n ; <urn:e:team> ?team }"


@pytest.fixture
def saved(tmp_path):
    def save(turtle, name="tools.ttl"):
        (file := tmp_path / "in" / name).parent.mkdir(exist_ok=True, parents=True)
        file.write_text(f"@prefix e: <urn:e:> . {turtle}")
        return file

    return save


def catalogue(team):
    return f'e:find a e:Tool ; e:name "find" ; e:team "{team}" ; e:limits [ e:calls 007 ] .'


def test_a_catalogue_joins_the_runs_and_is_replaced_and_erased(ledger, saved, tmp_path):
    ledger.run().step("find")
    report = ledger.import_files(saved(catalogue("Quayside")))
    assert (report.nodes, column(ledger, TEAMS)) == (2, ["Quayside"])
    assert "graph/import/tools" in report.notices[0]
    assert ledger.import_files(saved(catalogue("Quayside"))).unchanged == 1
    assert ledger.import_files(saved(catalogue("Harbour"))).amended == 1
    ledger.erase(ledger.remember("Erasing something else leaves it alone"))
    ledger.evolve()
    assert column(ledger, TEAMS) == ["Harbour"]
    assert ledger.erase("graph/import/tools").entries
    assert column(ledger, TEAMS) == files_holding(tmp_path / "ledger", "Quayside") == []
    assert ledger.import_files(saved(catalogue("Harbour"))).erased == 1
    assert ledger.verify()


def test_an_export_keeps_the_graph_and_its_spelling(ledger, saved, tmp_path):
    ledger.import_files(saved(catalogue("Quayside")))
    assert '"007"^^' in ledger.export()
    for format in ("nquads", "trig", "jsonld"):
        (file := tmp_path / f"export.{format}").write_text(ledger.export(format=format))
        with Ledger.open(tmp_path / format) as restored:
            restored.import_files(file, restore=True)
            assert restored.export() == ledger.export()
            assert restored.import_files(saved(catalogue("Quayside"))).unchanged == 1
    before = ledger.export()
    ledger.import_files(file)
    assert ledger.export() == before


def test_another_file_of_the_same_name_replaces_nothing_unasked(ledger, saved):
    ledger.import_files(saved(catalogue("Quayside")))
    other = saved('e:saw e:name "saw" .', "other/tools.ttl")
    with pytest.raises(ConflictError, match="--graph"):
        ledger.import_files(other)
    ledger.import_files(other, graph="work shop")
    names = "SELECT ?name { ?tool <urn:e:name> ?name } ORDER BY ?name"
    assert column(ledger, names) == ["find", "saw"]
    ledger.import_files(other, graph="tools")
    assert "find" not in column(ledger, names)
    with pytest.raises(UsageError):
        ledger.import_files(other.parent, graph="tools")


def test_secrets_are_hidden_and_a_base_resolves_relative_iris(ledger, saved):
    file = saved('<db> e:password "correct-horse-9" .')
    with pytest.raises(InvalidDataError, match="--base"):
        ledger.import_files(file)
    assert ledger.import_files(file, base="https://e.example/").redacted == 1
    assert "<https://e.example/db>" in ledger.export() and "horse" not in ledger.export()


def test_a_slip_in_our_namespace_is_not_taken_for_another_vocabulary(ledger, saved):
    with pytest.raises(InvalidDataError, match="namespace"):
        ledger.import_files(saved(f"e:s a <{AKU.replace('https', 'http')}State> ."))


def test_a_literal_that_was_stored_respelt_is_no_conflict(ledger, saved):
    note = f"e:n a <{AKU}Observation> ; <{AKU}confidence> 1 ; e:locker"
    ledger.import_files(saved(f"{note} 7 ."))
    assert ledger.import_files(saved(f"{note} 007 .")).unchanged == 1
