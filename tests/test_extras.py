import json
import re
import shlex
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from aiobr_graph.extras import install_hint

ROOT = Path(__file__).parents[2]


@pytest.fixture
def record(tmp_path, monkeypatch):
    """Where pip notes the origin of the package, ahead of the real one on the path."""
    folder = tmp_path / "aiobr_graph-0.1.0.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text("Name: aiobr-graph\nVersion: 0.1.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    return folder / "direct_url.json"


@pytest.mark.parametrize(
    ("origin", "url"),
    [
        ({"url": "file:///src/it's%20here", "dir_info": {}}, "file:///src/it's%20here"),
        (
            {"url": "https://git.example/a.git", "vcs_info": {"vcs": "git", "commit_id": "3f2b"}},
            "git+https://git.example/a.git@3f2b",
        ),
    ],
)
def test_an_extra_comes_from_where_the_package_came(record, origin, url):
    record.write_text(json.dumps(origin))
    wanted = Requirement(shlex.split(install_hint("mcp"))[-1])
    assert (wanted.extras, wanted.url) == ({"mcp"}, url)


def test_with_no_known_origin_an_extra_comes_from_a_clone(record):
    assert install_hint("mcp") == "pip install '.[mcp]' in a clone of aiobr-graph"


def test_nothing_tells_users_to_install_the_name_from_an_index():
    files = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.py")]
    bare = re.compile(r"install ['\"]?aiobr-graph(?!(\[[\w,{}]+\])? @)")
    for file in (*files, *ROOT.glob("aiobr_graph/**/*.py")):
        assert not bare.search(file.read_text(encoding="utf-8")), file
