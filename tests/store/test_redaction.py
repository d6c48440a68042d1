import pytest

from aiobr_graph import Ledger, LedgerError
from tests.ledgers import column, files_holding, tamper

SECRET = "zqxjkvw7Tr0ub"
COMMAND = f"DB_PASSWORD_PROD={SECRET} ./deploy"


@pytest.fixture
def careless(ledger):
    """A ledger that was written with redaction off."""
    ledger.config(redact=False)
    ledger.remember(f"Deploy with {COMMAND}", key="deploy")
    for task in range(6):
        with ledger.run(f"Run {COMMAND}", id=f"r{task}", task=str(task)) as run:
            run.step("build", result={"image": f"i-{task}", "password": SECRET}, error=None)
            run.step("check", error=f"refused: password={SECRET}")
            log = "line\n" * 5000 + COMMAND
            run.step("deploy", arguments={"image": f"i-{task}", "how": COMMAND}, result=log)
            run.finish("success")
    ledger.run("Clean").step("look")
    ledger.evolve()
    ledger.approve(ledger.skills()[0])
    assert ledger.recall("deploy")
    return ledger


def history(ledger):
    runs = [(run.id, run.steps, run.world_version) for run in ledger.runs()]
    past = column(ledger, "SELECT ?s { ?s a aku:Transition } ORDER BY ?s", as_of=4)
    return runs, past, ledger.world_version, [skill.id for skill in ledger.skills(approved=True)]


def test_redacting_hides_every_secret_and_keeps_the_history(careless, tmp_path):
    before, head = history(careless), careless.verify().head
    looked = careless.redact(dry_run=True)
    assert careless.verify().head == head
    assert careless.redact() == looked
    assert (looked.artifacts, careless.redact().entries) == (1, 0)
    assert SECRET not in careless.export() + str([careless.runs(), careless.recall("deploy")])
    assert files_holding(tmp_path, SECRET) == []
    assert history(careless) == before
    assert careless.verify(head=head).problems == ()
    step = careless.replay("r0").steps[2]
    assert step.arguments["how"] == "DB_PASSWORD_PROD=[REDACTED] ./deploy"
    assert careless.artifact(step.artifact).endswith(step.arguments["how"])
    assert careless.copy(tmp_path / "copy").head == careless.verify().head


def test_a_run_that_is_open_does_not_bring_its_secret_back(careless):
    run = careless.run(id="r0")
    with Ledger.open(careless._location) as other:
        other.redact()
    assert run.step("rotate", result={"password": 1}).delta == {"password": ["[REDACTED]", 1]}


@pytest.mark.sqlite_only
def test_a_redacted_entry_is_still_checked_and_a_changed_one_is_not_blessed(careless, tmp_path):
    careless.redact()
    swap = "UPDATE entries SET payload = (SELECT payload FROM entries WHERE seq = 4) WHERE seq = 3"
    tamper(tmp_path / "ledger", swap)
    assert "entry 3" in careless.verify().problems[0]
    with pytest.raises(LedgerError, match="fails verification"):
        careless.redact()


def test_the_command_asks_first_and_names_what_it_found(ledger, aiobr):
    note = ledger.remember("The door takes badge 5512")
    assert aiobr("redact", "--yes").stdout == "No secret was found.\n"
    ledger.config(redact_patterns=[r"badge (?P<secret>\d+)"])
    assert "--yes" in aiobr("redact").stderr
    assert note.id[-16:-8] in aiobr("redact", "--dry-run").stdout
    assert "Hid secrets in 1 journal entry" in aiobr("redact", "--yes").stdout
    assert ledger.recall("door")[0].content == "The door takes badge [REDACTED]"
