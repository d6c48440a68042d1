"""`aiobr demo`."""

import shlex
import sys
import tempfile
from pathlib import Path
from shutil import which

import click

from aiobr_graph.cli.output import print_table, say
from aiobr_graph.cli.report import print_report
from aiobr_graph.cli.runs import print_replay
from aiobr_graph.ledger import Ledger

_HALF_LIFE = 150


@click.command()
@click.option(
    "--keep",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Keep the demo's ledger in this new folder, to look into it.",
)
def demo(keep: Path | None) -> None:
    """Run the whole loop on simulated runs, in a ledger of its own."""
    if keep and keep.exists() and not (keep.is_dir() and not any(keep.iterdir())):
        raise click.UsageError(f"{keep} exists; the demo needs a new or empty folder")
    with tempfile.TemporaryDirectory() as scratch, Ledger.open(keep or scratch) as ledger:
        _show_loop(ledger)
    # `make demo` runs this from an environment that is not on the PATH.
    command = "aiobr" if sys.argv[0].endswith("__main__.py") else _as_typed(Path(sys.argv[0]))
    _heading("Now with your own agent's logs (OpenAI, Anthropic, Claude Code, Codex, ATIF, OTel)")
    say(f"{command} report LOGS")
    if keep:
        say(f"{command} --ledger {shlex.quote(str(keep))} serve    # this demo, in a browser")


def _as_typed(program: Path) -> str:
    found = which("aiobr")
    on_path = found and program.exists() and Path(found).samefile(program)
    return "aiobr" if on_path or program.stem != "aiobr" else shlex.quote(str(program))


def _show_loop(ledger: Ledger) -> None:
    from aiobr_graph.demo import shop

    say("Every run below is simulated: a seeded support agent in a made-up shop.")
    ledger.remember("The courier is two days behind", confidence=0.9, half_life=_HALF_LIFE)
    ledger.remember("Never refund more than was paid", kind="rule")
    shop.simulate(ledger)
    ledger.evolve()
    world = ledger.world()
    _heading(
        f"1. Trajectories: {world.trajectories} runs, {world.transitions} steps. One, replayed"
    )
    print_replay(ledger.replay(next(run for run in ledger.runs(outcome="failure") if run.errors)))

    _heading(f"2. Observations fade on the world clock, now at {world.world_version}; rules do not")
    notes = [row for row in ledger.query("@faded") if row["kind"] != "lesson"]
    print_table(
        ["kind", "confidence", "now", "age", "content"],
        [
            [n["kind"], n["confidence"], round(n["currentConfidence"], 3), n["age"], n["content"]]
            for n in notes
        ],
    )

    _heading("3. What the runs teach, as `aiobr report` prints it")
    print_report(ledger.report())


def _heading(text: str) -> None:
    click.echo()
    click.secho(text, bold=True)
