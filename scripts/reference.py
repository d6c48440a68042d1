"""Write docs/commands.md and docs/python.md from the code. A test checks that they are current."""

import dataclasses
import inspect
import re
from pathlib import Path

import click

import aiobr_graph
from aiobr_graph.cli import cli

DOCS = Path(__file__).parents[1] / "docs"
NOTICE = "<!-- Written by `make docs` from the code. -->"


def commands_page():
    return "\n".join(["# Commands", "", NOTICE, "", *_command(cli, None, "aiobr")])


def _command(command, parent, name):
    context = click.Context(command, parent=parent, info_name=name, **command.context_settings)
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    if parent is not None:
        yield from (f"## {context.command_path.removeprefix('aiobr ')}", "")
    usage = usage if parent is None else usage.replace("aiobr [OPTIONS] ", "aiobr ")
    yield from (f"`{usage}`", "", inspect.cleandoc(command.help).replace("\b\n", ""), "")
    records = [option.get_help_record(context) for option in command.params]
    if rows := [record for record in records if record and record[0].startswith("-")]:
        yield from ("| option | |", "|---|---|")
        yield from (
            f"| `{_cell(flag)}` | {_cell(text).replace('<', '&lt;')} |" for flag, text in rows
        )
        yield ""
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from _command(command.get_command(context, child), context, child)


def _cell(text):
    return " ".join(text.split()).replace("|", "\\|")


def python_page():
    public = {name: getattr(aiobr_graph, name) for name in aiobr_graph.__all__}
    lines = ["# Python API", "", NOTICE, ""]
    lines += ["Every name here is imported from `aiobr_graph`, and nothing else is public but the"]
    lines += [
        "[framework adapters](frameworks.md). Where a method takes a run, a Skill or a memory,"
    ]
    lines += ["its IRI, its short id or the value itself will do.", ""]
    for name in ("Ledger", "Run"):
        lines += [f"## {name}", "", inspect.getdoc(public[name]), "", *_methods(public.pop(name))]
    lines += ["## Functions", ""]
    for name, value in public.items():
        if inspect.isfunction(value):
            lines += _entry(name, value)
    classes = {name: value for name, value in public.items() if inspect.isclass(value)}
    errors = {name: value for name, value in classes.items() if issubclass(value, Exception)}
    lines += ["## Values", "", "Frozen dataclasses, but for the protocol `WorldModel`.", ""]
    for name, value in classes.items():
        if name not in errors:
            lines += _value(name, value)
    lines += ["## Errors", "", "| error | derives from | |", "|---|---|---|"]
    for name, error in errors.items():
        bases = ", ".join(f"`{base.__name__}`" for base in error.__bases__)
        lines.append(f"| `{name}` | {bases} | {_cell(inspect.getdoc(error))} |")
    return "\n".join([*lines, ""])


def _methods(kind):
    for name, member in inspect.getmembers(kind):
        if not name.startswith("_") and not (inspect.getdoc(member) or "").startswith("Internal:"):
            yield from _entry(f"{kind.__name__}.{name}", member)


def _entry(name, member):
    lines = [f"### {name}", ""]
    if not isinstance(member, property):
        signature = inspect.signature(member, eval_str=True)
        bare = [
            p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
        ]
        returns = signature.return_annotation
        returns = returns if isinstance(returns, str) else inspect.formatannotation(returns)
        call = f"{name.rpartition('.')[2]}{inspect.Signature(bare)}"
        lines += [f"`{call} -> {re.sub(r'(?:[a-z_]+[.])+', '', returns)}`", ""]
    return [*lines, inspect.getdoc(member) or "", ""]


def _value(name, kind):
    lines = [f"### {name}", "", inspect.getdoc(kind), ""]
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind) if field.name[0] != "_"]
        lines += [f"Fields: {', '.join(f'`{each}`' for each in names)}.", ""]
    return lines


PAGES = {"commands.md": commands_page, "python.md": python_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (DOCS / file).write_text(page(), encoding="utf-8")
