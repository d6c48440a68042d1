"""The manual is true: its examples run, its links lead somewhere, its reference is current."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from aiobr_graph import Ledger

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(language, code) for language, code in found if language in languages]


def as_one_program(examples):
    """Python blocks share their names; shell blocks run between them, in the same folder."""
    lines = ["import subprocess as _shell"]
    for language, code in examples:
        shell = f"_shell.run(['bash', '-euc', {code!r}], check=True)"
        lines.append(code if language == "python" else shell)
    return "\n".join(lines)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python", "sh")], ids=lambda p: p.name
)
def test_a_pages_examples_run_in_order_in_an_empty_folder(page, tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "AIOBR_LEDGER"}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    program = as_one_program(blocks(page, "python", "sh"))
    result = subprocess.run(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr


def test_each_query_of_the_cookbook_finds_something_in_the_demo(tmp_path, aiobr):
    aiobr("demo", "--keep", tmp_path / "demo")
    # Those on coding sessions are counted again from logs in test_cookbook.py.
    queries = blocks(ROOT / "docs" / "queries.md", "sparql")[:-9]
    assert queries
    with Ledger.open(tmp_path / "demo") as ledger:
        for _, query in queries:
            assert ledger.query(query), query


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_within_the_manual_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for file, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^):\s]+)\)", prose)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_reference_pages_are_current():
    for file, page in runpy.run_path(ROOT / "scripts" / "reference.py")["PAGES"].items():
        assert (ROOT / "docs" / file).read_text(encoding="utf-8") == page(), "run `make docs`"
