import json

import pytest

from aiobr_graph import validate
from aiobr_graph.model.errors import UnreadableError
from tests.rdf.sample_documents import read

CONTEXT = {"@context": {"@vocab": "urn:v:"}}
RDF_XML = """<?xml version="1.0" encoding="{}"?>
<!DOCTYPE rdf:RDF [ <!ENTITY v "urn:v:"> ]>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:v="urn:v:">
  <v:Pier rdf:about="&v;pier">
    <v:name xml:lang="de">Brücke</v:name>
    <v:length rdf:datatype="http://www.w3.org/2001/XMLSchema#integer">080</v:length>
  </v:Pier>
</rdf:RDF>
"""


def script(data, kind="application/ld+json"):
    text = data if isinstance(data, str) else json.dumps(CONTEXT | data, indent=1)
    return f'<script\n type="{kind}">{text}</script>\n'


def page(*parts):
    return f"<!DOCTYPE html>\n<html><head>{''.join(parts)}</head><body>a < b</body></html>"


def test_the_scripts_of_a_page_are_one_document_with_the_pages_lines():
    text = page(
        script({"@id": "urn:a", "knows": {"@id": "_:b"}}),
        f"<!-- {script({'hidden': 1})} -->",
        script("let x = 1", "text/javascript"),
        script({"@id": "_:b", "name": "Fish &amp; <b>chips</b>"}, "Application/LD+JSON;profile=x"),
    )
    document = read(text)
    (_, _, known), (named, predicate, name) = document.triples
    assert (known, name) == (named, '"Fish &amp; <b>chips</b>"')
    assert "chips" in text.split("\n")[document.line(named, predicate) - 1]


def test_a_pages_base_element_resolves_its_relative_iris():
    text = page('<base href="/shop/">', script({"@id": "cart", "size": 1}))
    assert read(text, base="https://e.example/a/b").triples[0][0] == "<https://e.example/shop/cart>"
    assert "--base" in read(text).findings[0].message


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (page(), "has no <script"),
        (page(script("{}"), script('{"a": 1,\n}')), ":6  is not valid JSON"),
        (page(script("{}, {}")), ":3  is not valid JSON"),
        (page(script("{} {}")), ":3  a script holds several"),
        ('<html><script type="application/ld+json">{"a": ', ":1  is not valid JSON"),
        (RDF_XML.format("UTF-8").replace("</rdf:RDF>", ""), "is not valid XML"),
        (RDF_XML.format("UTF-8").replace('"de"', '"d e"'), ":5  is not valid RDF/XML"),
        ('<?xml version="1.0"?><project xmlns="urn:m:"/>', "not RDF/XML"),
        ('<?xml version="1.0"?><project/>', "not RDF/XML"),
    ],
)
def test_faulty_markup_is_unreadable_at_its_line(text, told):
    with pytest.raises(UnreadableError, match=told):
        read(text)


@pytest.mark.parametrize("encoding", ["UTF-8", "ISO-8859-1", "UTF-16"])
def test_rdf_xml_is_read_in_the_encoding_that_it_declares(encoding):
    document = read(RDF_XML.format(encoding).encode(encoding))
    node = document.nodes["<urn:v:pier>"]
    assert node["<urn:v:name>"] == ['"Brücke"@de']
    assert node["<urn:v:length>"][0].startswith('"080"^^')
    assert document.line("<urn:v:pier>", "<urn:v:length>") == 6


def test_entities_that_multiply_are_refused():
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    text = RDF_XML.format("UTF-8").replace("[ ", f'[ <!ENTITY e0 "ha">{entities}')
    with pytest.raises(UnreadableError, match="amplification"):
        read(text.replace("Brücke", "&e9;"))


@pytest.mark.parametrize("subject", ["html:a", "head", "script/1"])
def test_turtle_that_begins_with_an_iri_is_no_markup(subject):
    assert len(read(f'<{subject}> <urn:v:p> "<x xmlns=y>" .', base="http://e/").triples) == 1


def test_in_a_folder_only_markup_that_holds_rdf_is_read(tmp_path):
    files = {
        "data.html": page(script({"size": 1})),
        "data.rdf": RDF_XML.format("UTF-8"),
        "data.xml": RDF_XML.format("UTF-8"),
        "plain.html": page("<p>application/ld+json</p>"),
        "pom.xml": '<project xmlns="urn:m:"/>',
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    report = validate(tmp_path, syntax_only=True)
    assert report and report.files == tuple(str(tmp_path / name) for name in list(files)[:3])
