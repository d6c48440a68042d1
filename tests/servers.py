"""Real servers, each on a free loopback port and in a temporary folder of its own."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _program(name, variable, *folders):
    path = [os.environ.get(variable), *map(str, folders), os.environ.get("PATH")]
    found = shutil.which(name, path=os.pathsep.join(filter(None, path)))
    if not found:
        pytest.skip(f"{name} is not installed; .ci/servers.sh installs it")
    return Path(found)


class _Server:
    """A subclass has `command` and `answers`."""

    stop_signal = signal.SIGKILL

    def __init__(self):
        # Pytest's own folders are closed to other users, and PostgreSQL will not run as root.
        self.folder = Path(tempfile.mkdtemp(prefix="aiobr-server-"))
        self.port = free_port()
        self.account = {}
        self.process = None

    def start(self):
        log = self.folder / "output.log"
        with log.open("a") as output:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, stdout=output, stderr=output, **self.account
            )
        deadline = time.monotonic() + 120
        while not self.answers():
            assert self.process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self, how=None):
        if self.process and self.process.poll() is None:
            self.process.send_signal(how or self.stop_signal)
            self.process.wait()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)


class Postgres(_Server):
    """Its default collation is not byte order, as on most servers. It asks for a password."""

    FAST, IMMEDIATE = signal.SIGINT, signal.SIGQUIT
    PASSWORD = "sesame-7f3a"
    stop_signal = IMMEDIATE

    def __init__(self, **settings):
        pytest.importorskip("psycopg", reason="the postgres extra is not installed")
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        initdb = _program("initdb", "POSTGRES_BIN", *debian).resolve()
        super().__init__()
        self.data = self.folder / "data"
        if os.geteuid() == 0:
            shutil.chown(self.folder, "postgres")
            self.account = {"user": "postgres", "group": "postgres", "extra_groups": []}
        (self.folder / "password").write_text(self.PASSWORD)
        (self.folder / "password").chmod(0o644)
        options = "-U owner -A scram-sha-256 --pwfile password -E UTF8 --locale C --no-sync"
        command = [initdb, "-D", self.data, *options.split()]
        for collation in (["--locale-provider=icu", "--icu-locale=en"], []):
            made = subprocess.run(
                command + collation, cwd=self.folder, capture_output=True, **self.account
            )
            if not made.returncode:
                break
        assert not made.returncode, made.stderr
        settings |= {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
        }
        self.command = [initdb.with_name("postgres"), "-D", self.data]
        self.command += [f"--{name}={value}" for name, value in settings.items()]
        self.url = f"postgresql://owner:{self.PASSWORD}@127.0.0.1:{self.port}/postgres"

    def answers(self):
        from psycopg import pq

        return pq.PGconn.ping(self.url.encode()) == pq.Ping.OK

    def new_ledger(self):
        """The URL of a ledger that is not there yet."""
        return f"{self.url}?schema=test_{uuid.uuid4().hex[:12]}"

    def sql(self, statement, ledger=""):
        import psycopg

        options = f"-c search_path={ledger.partition('schema=')[2] or 'public'}"
        with psycopg.connect(self.url, autocommit=True, options=options) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []


class PgBouncer(_Server):
    """In transaction mode, with so few server connections that its clients must share them."""

    def __init__(self, postgres):
        program = _program("pgbouncer", "PGBOUNCER_BIN", "/usr/sbin")
        super().__init__()
        (self.folder / "users.txt").write_text(f'"owner" "{postgres.PASSWORD}"')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users.txt\n"
            "pool_mode = transaction\ndefault_pool_size = 3\n"
        )
        self.account = postgres.account
        if self.account:
            shutil.chown(self.folder, "postgres")
        self.command = [program, "pgbouncer.ini"]
        self._ports = (f":{postgres.port}/", f":{self.port}/")

    def before(self, url):
        """The URL of the same ledger, through this pooler."""
        return url.replace(*self._ports)


class Oxigraph(_Server):
    credentials = None

    def __init__(self):
        program = _program("oxigraph", "OXIGRAPH_BIN")
        super().__init__()
        bind = f"127.0.0.1:{self.port}"
        self.command = [program, "serve", "--bind", bind, "--union-default-graph"]
        self.update_url, self.query_url = f"http://{bind}/update", f"http://{bind}/query"


class Virtuoso(_Server):
    """The stock configuration listens on every interface, so this writes its own."""

    # The account that every new Virtuoso database is made with.
    credentials = ("dba", "dba")

    def __init__(self):
        program = _program("virtuoso-t", "VIRTUOSO_BIN")
        super().__init__()
        (self.folder / "virtuoso.ini").write_text(
            "[Database]\nDatabaseFile = virtuoso.db\nTempStorage = TempDatabase\n"
            "[TempDatabase]\nDatabaseFile = temp.db\nTransactionFile = temp.trx\n"
            f"[Parameters]\nServerPort = 127.0.0.1:{free_port()}\nDisableUnixSocket = 1\n"
            "CaseMode = 2\nNumberOfBuffers = 10000\nMaxDirtyBuffers = 6000\n"
            f"[HTTPServer]\nServerPort = 127.0.0.1:{self.port}\nServerThreads = 10\n"
            "[SPARQL]\nResultSetMaxRows = 100000\n"
        )
        self.command = [program, "+foreground", "+configfile", "virtuoso.ini"]
        self.update_url = f"http://127.0.0.1:{self.port}/sparql-auth"
        self.query_url = f"http://127.0.0.1:{self.port}/sparql"

    def answers(self):
        return "Server online at" in (self.folder / "output.log").read_text().rpartition("HTTP")[2]
