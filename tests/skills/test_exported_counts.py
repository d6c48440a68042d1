"""Every line of every exported SKILL.md, counted again from the logs without the rules' code."""

import gzip
import json
import re
from itertools import pairwise
from types import SimpleNamespace

from tests.report.test_recount import has_kind, parsed

ASSENT = re.compile(r"\b(yes|yeah|yep|confirm(ed)?|proceed|go ahead|approved?)\b")
ARGUMENT_LINE = r"`(\w+)` \((\w+)\)(?:: (.*?))?(?:; the user gave it in (\d+) of (\d+))?\."
ERROR_LINE = r'`(\w+)`: Failed in (\d+) runs? with `"(.*)"`; (\w+) recovered(.*?)\.( .*)?'


def exported(ledger, folder):
    """Each Skill's steps, and the statements of its file."""
    ledger.evolve()
    skills = {skill.slug: ledger.approve(skill) for skill in ledger.skills()}
    for each in ledger.export_skills(folder):
        body = (each / "SKILL.md").read_text(encoding="utf-8").partition("\n## ")[2]
        lines = [line.strip().removeprefix("- ") for line in body.splitlines()[1:]]
        yield skills[each.name].procedure.steps, [s for s in lines if s and s[0] != "#"]


def follows(run, tools):
    remaining = (call.tool for call in run.calls)
    return all(tool in remaining for tool in tools)


def leaves(value):
    members = value.values() if isinstance(value, dict) else value
    return [x for m in members for x in leaves(m)] if isinstance(value, dict | list) else [value]


def parts(value):
    if not isinstance(value, dict | list):
        return [value]
    telling = [leaf for leaf in leaves(value) if len(str(leaf)) > 3]
    return [leaf for leaf in telling if not re.fullmatch(r"\d{4}-\d\d-\d\d", str(leaf))] or telling


def at(document, path):
    found = [document]
    for key in re.findall(r"\[\*\]|[\w*]+", path):
        if key == "[*]":
            found = [item for node in found if isinstance(node, list) for item in node]
        else:
            pairs = (pair for node in found if isinstance(node, dict) for pair in node.items())
            found = [value for name, value in pairs if key in ("*", name)]
    return found


def result(call):
    return json.loads(call.text) if call.text[:1] in ("[", "{") else call.text


def was_said(call, name):
    heard, values = "\n".join(call.heard), parts(call.given[name])
    if type(call.given[name]) is int and call.given[name] in call.offered:
        return False
    spellings = ([str(v).lower(), str(v).lower().replace("_", " ")] for v in values)
    said = [
        any(re.search(rf"(?<![a-z\d]){re.escape(s)}(?![a-z\d])", heard) for s in ss)
        for ss in spellings
    ]
    return 2 * sum(said) >= len(said) > 0


def earlier(run, call, tool=None):
    return [c for c in run.calls[: call.at] if not c.failed and tool in (None, c.tool)]


def blamed(run, call):
    """It has an id that an error of its tool named, just as that call had it."""

    def settings(one):
        items = [i for v in one.given.values() for i in (v if isinstance(v, list) else [v])]
        return [(leaf, item) for item in items for leaf in leaves(item)]

    named = []
    for other in (c for c in run.calls[: call.at] if c.tool == call.tool):
        if other.failed:
            ids = re.findall(r"\w*[A-Za-z_]\d{3}\w*", other.text)[:1]
            named += [each for each in settings(other) if each[0] in ids][:1]
        else:
            named = [each for each in named if each not in settings(other)]
    return any(each in named for each in settings(call))


def overbooks(run, call):
    def objects(value):
        members = (
            value.values() if isinstance(value, dict) else value if type(value) is list else ()
        )
        return [value] * isinstance(value, dict) + [o for m in members for o in objects(m)]

    seen = objects([result(c) for c in earlier(run, call)])
    seats = {o["flight_number"]: o["available_seats"] for o in seen if "available_seats" in o}
    booked = [o for o in seen if o.get("reservation_id", "") == call.given.get("reservation_id")]
    heads = len((booked[-1] if booked else call.given).get("passengers", ()))
    numbers = [flight["flight_number"] for flight in call.given.get("flights", ())]
    return any(seats[n][call.given["cabin"]] < heads for n in numbers if n in seats)


def repeats(run, call):
    same = [c for c in run.calls[: call.at] if (c.tool, c.given) == (call.tool, call.given)]
    return bool(same) and same[-1].failed


CONDITIONS = {"repeats a failed one": repeats, "earlier error named": blamed, "seats": overbooks}


def retry(run, call):
    return next((c for c in run.calls[call.at + 1 : call.at + 9] if c.tool == call.tool), None)


def mended(run, call):
    """The last failure and the retry that worked, in the chain that begins at this call."""
    while (again := retry(run, call)) and again.failed:
        call = again
    return again and (call, again)


def follows_advice(advice, run, call, again):
    name, *others = re.findall("`(.*?)`", advice)
    old, new = call.given[name], again.given[name]
    if advice.startswith("Ask"):
        return old != new and new.replace("_", " ") in str(again.heard[len(call.heard) :])
    if advice.startswith("Give"):
        return others[0] in old and others[0] not in new
    if advice.startswith("Take"):
        return old != new and any(new in c.text for c in earlier(run, again, others[0]))
    amounts = [leaf for leaf in leaves(new) if isinstance(leaf, int)]
    return old != new and str(sum(amounts)) in re.findall(r"\d+", call.text.partition("but")[0])


class Recount:
    """One Skill of tau-airline. A line that no method here knows fails the test."""

    def __init__(self, raw, steps):
        self.raw, self.tools = raw, [step.trigger for step in steps]
        self.runs = [r for r in raw if follows(r, [s.trigger for s in steps if not s.optional])]

    def check(self, line):
        forms = {
            r"When the task is to (.*)\.": self.job,
            r"The user has agreed, just before `(\w+)` \((\d+) of (\d+) runs\)\.": self.agreed,
            r"(A call .*) failed (\d+) of (\d+) times\.": self.guard,
            r"\d\. Call `(\w+)`(?: \((.*)\))?\.": self.step,
            r"For example: `(\w+)\((.*)\)`": self.example,
            ARGUMENT_LINE: self.argument,
            ERROR_LINE: self.error,
            r"Seen in (\d+) runs\. (\d+) of (\d+) with an outcome .*against (\d+)% .*": self.record,
        }
        [(found, method)] = [(m, f) for form, f in forms.items() if (m := re.fullmatch(form, line))]
        method(*(int(part) if part and part.isdigit() else part for part in found.groups()))

    def worked(self, tool):
        return [(r, c) for r in self.runs for c in r.calls if c.tool == tool and not c.failed]

    def job(self, words):
        assert words == self.tools[-1].replace("_", " ")

    def agreed(self, tool, count, of):
        firsts = {id(run): (run, call) for run, call in reversed(self.worked(tool))}.values()
        cues = ("\n".join(c.heard[len(run.calls[c.at - 1].heard) :]) for run, c in firsts if c.at)
        assert (count, of) == (sum(bool(ASSENT.search(cue[-300:])) for cue in cues), len(self.runs))

    def guard(self, condition, failed, of):
        [meets] = [test for words, test in CONDITIONS.items() if words in condition]
        met = [call.failed for run in self.raw for call in run.calls if meets(run, call)]
        assert (failed, of) == (sum(met), len(met))

    def step(self, tool, notes):
        self.tool, self.calls = tool, self.worked(tool)
        took = sum(tool == self.tools[-1] or follows(r, [tool, self.tools[-1]]) for r in self.runs)
        done = ([call.tool for call in run.calls if not call.failed] for run in self.runs)
        again = sum((tool, tool) in pairwise(tools) for tools in done)
        true = {f"in {took} of {len(self.runs)} runs", f"may repeat, as in {again} runs"}
        true |= {"optional"} if 2 * took < len(self.runs) else set()
        assert set(notes.split("; ") if notes else ()) <= true
        assert took == len(self.runs) or f"in {took} of" in notes

    def example(self, tool, arguments):
        names = set(re.findall(r"(\w+)=", arguments))
        assert tool == self.tool and all(set(call.given) == names for _, call in self.calls)

    def argument(self, name, kind, source, said, of):
        types = {"string": str, "integer": int, "array": list}
        assert all(type(call.given[name]) is types[kind] for _, call in self.calls)
        by_user = sum(was_said(call, name) for _, call in self.calls)
        assert said is None or (said, of) == (by_user, len(self.calls))
        if source is None:
            assert 2 * by_user < len(self.calls) + 1
            return
        where, count, calls = re.fullmatch(r"(.*) \((\d+) of (\d+) calls?\)", source).groups()
        assert int(calls) == len(self.calls)
        if where == "from the user":
            assert int(count) == by_user
        elif where == "worked out by the agent":
            assert int(count) == sum(self.is_new(run, call, name) for run, call in self.calls)
        else:
            path, part, tool, step = re.search(
                r"`(.*?)` in the (\w+) of (?:`(\w+)`|step (\d))", where
            ).groups()
            tool, read = (
                tool or self.tools[int(step) - 1],
                result if part == "result" else lambda c: c.given,
            )
            assert int(count) == sum(
                any(
                    v in at(read(c), path)
                    for c in earlier(run, call, tool)
                    for v in parts(call.given[name])
                )
                for run, call in self.calls
            )

    def is_new(self, run, call, name):
        held = leaves([result(each) for each in earlier(run, call)])
        return not was_said(call, name) and call.given[name] not in held

    def error(self, tool, runs, pattern, recovered, how, rest):
        def failures(run):
            return [call for call in run.calls if has_kind(call, tool, pattern.replace("...", "…"))]

        met = [run for run in self.runs if failures(run)]
        ways = [next(filter(None, (mended(r, c) for c in failures(r))), None) for r in met]
        ways = list(filter(None, ways))
        assert (runs, recovered) == (len(met), len(ways) or "none")
        for name in re.findall("`(.*?)`", how):
            assert how.startswith(" with another")
            assert all(call.given[name] != again.given[name] for call, again in ways)
        retries = [(r, c, retry(r, c)) for r in self.raw for c in failures(r) if retry(r, c)]
        if fix := re.search(r"Fix: (.*?)(?: \(|: that )worked (\d+) of (\d+) times", rest or ""):
            if fix[1] == "Do not repeat the same call":
                tried = [again for _, call, again in retries if call.given == again.given]
            else:
                tried = [each[2] for each in retries if follows_advice(fix[1], *each)]
            assert (int(fix[2]), int(fix[3])) == (sum(not c.failed for c in tried), len(tried))
        assert fix or "Fix" not in (rest or "")

    def record(self, runs, won, ended, base):
        assert (runs, won, ended) == (len(self.runs), sum(r.won for r in self.runs), len(self.runs))
        assert base == round(100 * sum(run.won for run in self.raw) / len(self.raw))


def test_every_statement_about_tools_is_true_of_the_log(shared, ledger, tmp_path):
    [log] = (shared / "data" / "tau-airline").glob("*.json")
    raw = list(map(parsed, json.loads(log.read_bytes())))
    for run in raw:
        for place, call in enumerate(run.calls):
            call.at = place
    ledger.import_files(log)
    checked, wrong = 0, []
    for steps, lines in exported(ledger, tmp_path / "out"):
        recount = Recount(raw, steps)
        for checked, line in enumerate(lines, checked + 1):  # noqa: B007, B020
            try:
                recount.check(line)
            except AssertionError as error:
                wrong.append(f"{line} {error}")
    assert wrong == []
    assert checked > 100


def session(log):
    """Each command of a session's own scripts is a call."""
    scripts, calls = {}, []
    for line in gzip.decompress(log.read_bytes()).splitlines():
        content = (json.loads(line).get("message") or {}).get("content")
        for block in content if isinstance(content, list) else ():
            if block["type"] == "tool_use" and block["name"] == "Bash":
                scripts[block["id"]] = block["input"]["command"]
            elif block["type"] == "tool_result" and block["tool_use_id"] in scripts:
                script = scripts.pop(block["tool_use_id"])
                script = re.sub(r"git -C \S+ (\w+)", r"git \1 -C", script)
                script = script.replace("rtk git ", "git ")
                names = r"bun run \w+|rtk bun|git add|git commit"
                commands = rf"(?:^|&& |; )({names})(?![\w:-])(.*?(?= &&|$))"
                found = dict(reversed(re.findall(commands, script, re.MULTILINE)))
                calls += [
                    SimpleNamespace(
                        tool=tool,
                        rest=rest,
                        is_forced="--no-verify" in script,
                        failed=bool(block.get("is_error")),
                        text=str(block["content"]),
                    )
                    for tool, rest in reversed(found.items())
                ]
    return SimpleNamespace(calls=calls)


def test_the_commands_of_real_sessions_are_counted_as_the_logs_have_them(shared, ledger, tmp_path):
    folder = shared / "data" / "sessions-packmind"
    ledger.import_files(folder)
    [(steps, lines)] = exported(ledger, tmp_path / "out")
    assert [step.command for step in steps] == [
        *("bun run test", "bun run lint", "git add …", "git commit -m …")
    ]
    required = [step.action for step in steps if not step.optional]
    every = list(map(session, folder.glob("*.gz")))
    runs = [run for run in every if follows(run, required)]
    assert any("`rtk bun`" in line for line in lines)
    for line in lines:
        heading = r"\d\. Run `(.*)`(?: \(in (\d+) of \d+ runs(?:; may repeat.*)?\))?\."
        if found := re.fullmatch(heading, line):
            tool = found[1]
            took = sum(tool == "git commit" or follows(run, [tool, "git commit"]) for run in runs)
            assert int(found[2] or len(runs)) == took
        elif found := re.fullmatch(r"As `git \w+(.*?) \.\.\.` \((\d+) of (\d+) calls\)\.", line):
            calls = [c for run in runs for c in run.calls if c.tool == tool and not c.failed]
            typed = [c for c in calls if re.match(f"{found[1]} [^-]", c.rest) and not c.is_forced]
            assert (int(found[2]), int(found[3])) == (len(typed), len(calls))
        elif found := re.fullmatch(r"`Bash` running `rtk bun` failed (\d+) of (\d+) times\.", line):
            met = [c for run in every for c in run.calls if c.tool == "rtk bun"]
            met = [call for call in met if "Sibling tool call errored" not in call.text]
            failed = [call for call in met if "unrecognized subcommand" in call.text]
            assert (int(found[1]), int(found[2])) == (len(failed), len(met))
        elif line != "When you are about to run `git commit`.":
            assert line.startswith(f"Seen in {len(runs)} runs. Success is unknown")
