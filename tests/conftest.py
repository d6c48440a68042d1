import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from tests.skips import NO_MOUNT, NO_SHARED

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"

# The contract of a journal: the tests of these modules run on SQLite and on PostgreSQL.
CONTRACT = (
    "cli/test_commands.py",
    "importers/test_labels.py",
    "importers/test_storing.py",
    "importers/otel/test_ingest.py",
    "importers/linked/test_linked_data.py",
    "ledger/test_exporting.py",
    "ledger/test_memory.py",
    "ledger/test_querying.py",
    "ledger/test_recording.py",
    "ledger/test_scopes.py",
    "ledger/test_skills.py",
    "ledger/test_until.py",
    "rules/test_evolve.py",
    "store/backends/test_contract.py",
    "store/test_erasure.py",
    "store/test_exporting.py",
    "store/test_redaction.py",
)


def pytest_configure(config):
    config.addinivalue_line("markers", "sqlite_only: looks at the files of a ledger's folder")


def pytest_generate_tests(metafunc):
    module = metafunc.definition.path.relative_to(Path(__file__).parent).as_posix()
    if (
        module in CONTRACT
        and "location" in metafunc.fixturenames
        and "shared" not in metafunc.fixturenames
        and not metafunc.definition.get_closest_marker("sqlite_only")
    ):
        metafunc.parametrize("location", ["sqlite", "postgres"], indirect=True)


@pytest.fixture(scope="session")
def shared():
    """The folder of public runs and known answers that lies beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip(NO_SHARED)
    return SHARED


@pytest.fixture(scope="session")
def postgres_server():
    from tests.servers import Postgres

    with Postgres(fsync="off") as server:
        yield server


@pytest.fixture
def postgres(postgres_server, tmp_path, monkeypatch):
    """A running PostgreSQL. This test's views go in its own folder."""
    monkeypatch.setenv("AIOBR_CACHE", str(tmp_path / "cache"))
    return postgres_server


@pytest.fixture(scope="session", params=["Oxigraph", "Virtuoso"])
def sparql_server(request):
    from tests import servers

    with getattr(servers, request.param)() as server:
        yield server


@pytest.fixture
def location(request, tmp_path):
    """Where the `ledger` and `aiobr` fixtures keep their ledger: a folder, unless parametrised."""
    if getattr(request, "param", "sqlite") == "postgres":
        return request.getfixturevalue("postgres").new_ledger()
    return str(tmp_path / "ledger")


@pytest.fixture
def disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip(NO_MOUNT)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def ledger(location):
    from aiobr_graph import Ledger

    with Ledger.open(location) as opened:
        yield opened


@pytest.fixture
def aiobr(location):
    """Run a command on the ledger of the `ledger` fixture. Gives click's Result."""
    from click.testing import CliRunner

    from aiobr_graph.cli import cli

    def run(*arguments, stdin=None):
        words = ["--ledger", location, *map(str, arguments)]
        return CliRunner().invoke(cli, words, input=stdin, catch_exceptions=False)

    return run
