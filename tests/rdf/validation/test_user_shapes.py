import pytest

from aiobr_graph import validate
from aiobr_graph.model.errors import UnreadableError, UsageError

HEAD = (
    "@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix : <http://e.example/> ."
    " @prefix xsd: <http://www.w3.org/2001/XMLSchema#> ."
    " @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .\n"
)
STOP = """:Stop sh:targetNode :n0 ;
    sh:property [ sh:path :name ; sh:minCount 1 ] , [ sh:path :next ; sh:node :Stop ] ."""


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(shapes, data, ontology=None, **options):
        for name, text in {"shapes": shapes, "data": data, "model": ontology}.items():
            (tmp_path / f"{name}.ttl").write_text(HEAD + (text or ""))
        given = ["model.ttl"] if ontology else []
        return validate("data.ttl", shapes="shapes.ttl", ontology=given, **options)

    return run


def on_value(constraints):
    return f":S sh:targetNode :a ; sh:property [ sh:path :p ; {constraints} ] ."


def chain(length):
    return "".join(f':n{n} :name "{n}" ; :next :n{n + 1} .\n' for n in range(length))


@pytest.mark.parametrize("length", [3, 40, 3000])
def test_a_fault_at_the_end_of_a_recursive_shape_is_found_and_told_once(check, length):
    found = check(STOP, chain(length)).findings
    assert [(each.node, each.property) for each in found] == [
        (":n0", ":next"),
        (f":n{length}", ":name"),
    ]
    assert check(STOP, chain(length) + f':n{length} :name "end" .', strict=True)


@pytest.mark.parametrize("length", [1, 5, 200])
def test_a_ring_conforms_only_if_each_of_its_nodes_does(check, length):
    shapes = STOP + " :Stop sh:targetSubjectsOf :next ."
    ring = chain(length) + f":n{length} :next :n0 ."
    assert check(shapes, f'{ring} :n{length} :name "last" .', strict=True)
    failed = {each.node for each in check(shapes, ring).findings if each.property == ":next"}
    assert len(failed) == length + 1


def test_recursion_through_a_choice_or_a_property_shape_is_followed_too(check):
    choice = """:Stop sh:targetNode :n0 ; sh:or ( [ sh:class :End ]
        [ sh:path :next ; sh:minCount 1 ; sh:node :Stop ] ) ."""
    assert not check(choice, chain(60))
    assert check(choice, chain(60) + ":n60 a :End .")
    nested = ":Next sh:targetNode :n0 ; sh:path :next ; sh:nodeKind sh:IRI ; sh:property :Next ."
    (found,) = check(nested, chain(60) + ":n60 :next :n0, 7 .").findings
    assert (found.node, found.value) == (":n60", "7")


def test_a_shape_that_contradicts_itself_gives_no_verdict(check):
    with pytest.raises(UnreadableError, match=r"shapes\.ttl:2 .*recursive"):
        check(":Liar sh:targetNode :a ; sh:not :Liar .", ":a :p 1 .")


def test_many_nested_shapes_are_not_too_deep(check):
    nested = "".join(
        f":S{n} sh:property [ sh:path :next ; sh:node :S{n + 1} ] ." for n in range(50)
    )
    shapes = f":S0 sh:targetNode :n0 . {nested} :S50 sh:class :End ."
    assert check(shapes, chain(50) + ":n50 a :End .", strict=True)
    assert not check(shapes, chain(50))


@pytest.mark.parametrize(
    ("pattern", "flags", "good", "bad"),
    [
        (r"^[0-9]{4}$", "", "2031", r"2031\n"),
        (r"^b$", "m", r"a\nb\nc", r"a\nbc"),
        (r"^\\p{Lu}\\P{Lu}+$", "", "Øre", "øre"),
        (r"^\\p{IsGreek}+$", "", "αβ", "ab"),
        (r"^a.b$", "", "a-b", r"a\rb"),
        (r"^a.b$", "s", r"a\nb", "ab"),
        (r"^[a-z-[aeiou]]+$", "", "lynx", "lion"),
        (r"^\\i\\c*$", "", "x-1", "1-x"),
        (r"^\\S+\\s[\\S]$", "", r"a\u00A0b c", r"a\u00A0b"),
        (r"^a b [ ]$", "x", "ab ", "a b  "),
        (r"1+1.", "q", "1+1.", "111"),
        (r"^straße$", "i", "STRAßE", "strasse"),
        (r"^[$.|&&[]+$", "", "$.|&[", "a"),
        (r"^[+-[a]]$", "", "+", "a"),
        (r"^(a|b)\\1$", "", "bb", "ab"),
        (r"^[^\\/]+\\/(?!x)[\\w-.]+$", "", r"a\\b/c-d_e", "a/x"),
    ],
)
def test_a_pattern_is_xpaths(check, pattern, flags, good, bad):
    shapes = on_value(f'sh:pattern "{pattern}" ; sh:flags "{flags}"')
    assert check(shapes, f':a :p "{good}" .')
    assert not check(shapes, f':a :p "{bad}" .')


@pytest.mark.parametrize(
    ("constraint", "good", "bad"),
    [
        (
            'sh:minInclusive "-0500-01-01"^^xsd:date',
            '"-0100-01-01"^^xsd:date',
            '"-0900-01-01"^^xsd:date',
        ),
        (
            'sh:maxInclusive "9000-01-01"^^xsd:date',
            '"-0100-01-01"^^xsd:date',
            '"10000-01-01"^^xsd:date',
        ),
        ("sh:minInclusive 5", "1" + "0" * 30, '"2020-01-01"^^xsd:date'),
        ("sh:maxInclusive 5", "4.5e0", "true"),
        ("sh:maxInclusive 5", "5.0", '"NaN"^^xsd:double'),
        ("sh:minExclusive 5", "6", '"1_000"^^xsd:integer'),
        ("sh:lessThan :q", "1 ; :q 2", "[] ; :q 2"),
    ],
)
def test_values_are_compared_as_sparql_compares_them(check, constraint, good, bad):
    assert check(on_value(constraint), f":a :p {good} .")
    assert not check(on_value(constraint), f":a :p {bad} .")


def test_an_inverted_sequence_is_walked_backwards(check):
    shapes = ":S sh:targetNode :c ; sh:path [ sh:inversePath (:p :q) ] ; sh:maxCount 0 ."
    assert not check(shapes, ":a :p :b . :b :q :c .")
    assert check(shapes, ":a :q :b . :b :p :c .")


@pytest.mark.parametrize(
    "named", ["sh:node :Adress", "sh:or (:Adress)", "sh:not [ sh:not :Adress ]"]
)
def test_a_shape_that_is_nowhere_described_fails_under_strict(check, named):
    report = check(on_value(named) + "\n:Address sh:class :Place .", ":a :p 1 .", strict=True)
    (found,) = report.findings
    assert not report
    assert (found.file, found.line, found.expected) == ("shapes.ttl", 2, ":Address")


@pytest.mark.parametrize(
    ("broken", "told"),
    [
        ("sh:property :sizeRule", ":sizeRule cannot be run: it is nowhere described"),
        ("sh:property [ sh:minCount 1 ]", "it has no sh:path"),
        ('sh:property [ sh:path :p ; sh:minCount "one" ]', 'sh:minCount "one"'),
        ("sh:property [ sh:path :p, :q ]", "only one"),
        ("sh:property [ sh:path (:p [ :q 1 ]) ]", "sh:path"),
        ('sh:property [ sh:path "p" ]', "sh:path"),
        ('sh:pattern "("', "not a regular expression"),
        ('sh:pattern "a" ; sh:flags "g"', "flags"),
        ('sh:class "Thing"', "not a literal"),
        ("sh:nodeKind :Other", "a kind of node"),
        ("sh:in :a", "must be a list"),
        ("sh:or ()", "at least one shape"),
        ("sh:node [ sh:path :p ]", "sh:property"),
        ("sh:qualifiedValueShape [] ; sh:qualifiedMinCount 1", "needs a sh:path"),
        ("sh:deactivated :yes", "sh:deactivated"),
        ('sh:sparql [ sh:select "SELECT $this { $this no:p 1 }" ]', "prefix"),
    ],
)
def test_a_broken_shape_is_told_once_at_its_line_before_any_data(check, tmp_path, broken, told):
    (tmp_path / "shapes.ttl").write_text(f"{HEAD}:S sh:targetClass :Unused ;\n{broken} .")
    with pytest.raises(UnreadableError) as raised:
        validate(["absent.ttl", "absent too.ttl"], shapes="shapes.ttl")
    (line,) = str(raised.value).splitlines()
    assert line.startswith("shapes.ttl:3 ") and told in line
    assert "genid" not in line


def test_a_broken_shape_that_no_target_leads_to_is_a_warning(check):
    report = check(on_value("sh:minCount 1") + "\n:Spare sh:property :gone .", ":a :p 1 .")
    assert report and [each.line for each in report.findings] == [3]


MODEL = """:Lamp a rdfs:Class, sh:NodeShape ;
      sh:property [ sh:path :socket ; sh:class :Socket ; sh:minCount 1 ] .
    :e27 a :Screw . :e14 a :Screw . :Screw rdfs:subClassOf :Socket . :sample a :Lamp ."""


def test_the_ontology_gives_classes_and_is_not_itself_checked(check):
    assert check(MODEL, ":a a :Lamp ; :socket :e27 .", ontology=MODEL, strict=True)
    assert check(MODEL + " :Lamp sh:targetNode :a .", ":a :socket :e27 .", ontology=MODEL)
    (found,) = check(MODEL, ":a a :Lamp ; :socket :e99 .", ontology=MODEL).findings
    assert found.value == ":e99"
    assert not check(MODEL, ":a a :Torch .", ontology=":Torch rdfs:subClassOf :Lamp .")


def test_what_needs_the_ontology_is_one_finding_that_says_so(check):
    (found,) = check(MODEL, ":a a :Lamp ; :socket :e27, :e14 .").findings
    assert found.severity == "error" and "--ontology" in found.message


def test_a_shapes_query_sees_the_ontology(check):
    shapes = """:S sh:targetNode :a ;
        sh:sparql [ sh:select "SELECT $this { $this :p ?kind . ?kind :banned true }" ] ."""
    assert check(shapes, ":a :p :x .", ontology=":y :banned true .")
    assert not check(shapes, ":a :p :y .", ontology=":y :banned true .")


def test_an_ontology_without_shapes_is_refused():
    with pytest.raises(UsageError, match="--shapes"):
        validate({}, ontology={"@id": "urn:x:a"})


def test_what_a_rule_infers_under_its_condition_is_checked_and_not_kept(check, tmp_path):
    shapes = """:Adult sh:targetClass :Adult ; sh:property [ sh:path :id ; sh:minCount 1 ] .
        :S sh:targetSubjectsOf :age ; sh:rule [ a sh:TripleRule ;
          sh:condition [ sh:path :age ; sh:minInclusive 18 ] ; sh:subject sh:this ;
          sh:predicate <http://www.w3.org/1999/02/22-rdf-syntax-ns#type> ; sh:object :Adult ] ."""
    assert [each.node for each in check(shapes, ":a :age 20 . :b :age 9 .").findings] == [":a"]
    (tmp_path / "young.ttl").write_text(f"{HEAD}:a :age 9 .")
    both = validate(["data.ttl", "young.ttl"], shapes="shapes.ttl", ontology="shapes.ttl")
    assert [each.file for each in both.findings] == ["data.ttl"]


@pytest.mark.parametrize(
    ("constraint", "told"),
    [
        ("sh:minCount 2", ":p is 1; it must have at least 2 values"),
        ("sh:nodeKind sh:BlankNodeOrIRI", ":p is 1; it must be a blank node or an IRI"),
        (
            "sh:or ([ sh:datatype xsd:date ] [ sh:path :q ; sh:minCount 1 ])",
            ":p is 1; it must be a valid xsd:date, or have at least 1 value in :q",
        ),
    ],
)
def test_a_finding_says_what_the_constraint_asks(check, constraint, told):
    assert [each.message for each in check(on_value(constraint), ":a :p 1 .").findings] == [told]


def test_a_long_choice_is_cut_short(check):
    choices = " ".join(f"[ sh:class :Kind{n} ]" for n in range(60))
    (found,) = check(on_value(f"sh:or ({choices})"), ":a :p 1 .").findings
    assert ":Kind0" in found.message and len(found.message) < 200
