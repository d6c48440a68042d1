import html
import json
import re
from contextlib import suppress

from aiobr_graph import Ledger, Step
from tests.publishing.sites import BASE, approve_all, contents
from tests.rules.compress.worlds import record, run

NAME = re.compile(r'(?:first|last)_name\\": ?\\"(\w+)')
WORD = re.compile(r"\w+")


def published(ledger, folder):
    """The text of every file and path, with the escapes of HTML and JSON undone."""
    ledger.publish(folder, base=BASE)
    files = contents(folder)
    text = html.unescape("\n".join([*files, *(data.decode() for data in files.values() if data)]))
    return re.sub(r"\\+u([0-9a-f]{4})", lambda match: chr(int(match[1], 16)), text).lower()


def phrase(text):
    return " ".join(WORD.findall(text.lower()))


def strings(value):
    if isinstance(value, dict):
        return [*value, *strings(list(value.values()))]
    if isinstance(value, list):
        return [text for item in value for text in strings(item)]
    if isinstance(value, str) and value[:1] in ("{", "["):
        with suppress(ValueError):
            return strings(json.loads(value))
    return [value] if isinstance(value, str) else []


def test_no_planted_canary_is_in_any_file(ledger, tmp_path):
    def planted(n):
        own = "canary" + "bcdfghjk"[n]
        result = {"ref": f"{own}ref", f"{own}key": 1, "owner": "canaryowner"}
        arguments = {"ref": f"{own}ref", "email": "canary@example.org", f"{own}name": f"{own}value"}
        steps = [
            Step("look_up", arguments={"query": f"{own}query"}, result=result, cue=f"{own}cue"),
            *[Step("act", arguments=arguments, error=f"no {own}error here")] * (n < 3),
            Step("act", arguments=arguments, result=f"{own}result"),
        ]
        return run(steps, goal=f"Please fix {own}goal", task=f"{own}task")

    record(ledger, [*map(planted, range(8)), *[run("canarytool canaryother")] * 3])
    ledger.remember("canarynote")
    ledger.compress()
    skill = ledger.approve("Look up, then act")
    assert "canary" in json.dumps(skill.observed.to_json()) and len(ledger.skills()) == 2
    text = published(ledger, tmp_path / "site")
    assert "look_up" in text
    assert re.findall(r"\w*canary\w*", text) == []
    assert skill.id.split(":")[2].partition("/")[0] not in text
    assert [one.id for one in ledger.runs() if one.id.rpartition("/")[2] in text] == []


def test_nothing_raw_of_tau_airline_is_published_and_its_skills_come_back(shared, ledger, tmp_path):
    source = shared / "data/tau-airline/gpt-4o-airline.json"
    ledger.import_files(source)
    ledger.compress()
    frame = phrase(published(ledger, tmp_path / "empty"))
    skills = approve_all(ledger)
    text = phrase(published(ledger, tmp_path / "site"))
    words = set(text.split()) - set(frame.split())
    said, values, tasks = set(), set(), {}
    for one in json.loads(source.read_text(encoding="utf-8")):
        for message in one["traj"]:
            content = message.get("content") or ""
            calls = [call["function"]["arguments"] for call in message.get("tool_calls") or ()]
            data = strings(calls + [content] * (message["role"] == "tool"))
            said.update([phrase(content)] * (message["role"] == "user"))
            values.update(map(phrase, data))
            for value in data:
                tasks.setdefault(phrase(value), set()).add(one["task_id"])
    assert len(skills) > 4 and len(said) > 1000 and len(values) > 1000
    for error in (" does not add up total price is but paid ", " not enough seats on flight "):
        assert error in text
    # An error's wording goes out as a pattern; its ids and names are looked for below.
    errors = {value for value in values if value.startswith("error ")}
    sentences = {each for each in said | values - errors if " " in each and len(each) > 8}
    assert [each for each in sentences if f" {each} " in text and each not in frame] == []
    ids = {w for each in said | values for w in each.split() if len(w) > 4 and re.search(r"\d", w)}
    assert ids & words == set()
    assert [value for value in values & words if len(tasks[value]) < 5 and value.isalpha()] == []
    people = {name.lower() for name in NAME.findall(source.read_text(encoding="utf-8"))}
    assert len(people) > 30 and people & words == set()
    with Ledger.open(tmp_path / "other") as other:
        other.import_files(tmp_path / "site/skills.ttl")
        arrived = {skill.name: skill.procedure for skill in other.skills()}
    assert arrived == {skill.name: skill.procedure for skill in skills}
