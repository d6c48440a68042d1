import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aiobr_graph.text.shell import action_of, commands


@pytest.mark.parametrize(
    ("script", "action"),
    [
        ("git commit -m 'fix: a && b'", "git commit"),
        ("cd /srv && git -C app add . && git commit -m x", "git commit"),
        ("FOO=1 sudo -u app env BAR=2 timeout 30 pip3 install -e .", "pip install"),
        ("python3.12 -m pytest tests -q 2>&1 | tail -20", "pytest"),
        ("uv run --with rich pytest tests", "pytest"),
        ("gh issue list --repo a/b --json number | jq length", "gh issue list"),
        ("rtk git add a && rtk git commit -m x", "git commit"),
        ("rtk proxy gh pr view 7", "gh pr view"),
        ("rtk gain --history", "rtk"),
        ("gh api repos/a/b/pulls", "gh api"),
        ("npx -y tsx@4 run.ts", "npx tsx"),
        ("npm run build || echo failed", "npm run build"),
        ("cat > t.py <<'EOF'\nimport os; git push\nEOF\npython t.py; rm t.py", "python"),
        ("cat data.json | jq .id", "jq"),
        ("nl -ba a.py | sed -n 1,9p", "nl"),
        ('echo "$(date)" > stamp', "echo"),
        ("for f in *.c; do gcc -c $f; done", "gcc"),
        ("./bin/test sympy/core", "bin/test"),
        ("bash -lc 'cd x; cargo build --release'", "cargo build"),
        ("# only a comment", "Bash"),
        ("", "Bash"),
    ],
)
def test_the_action_is_the_command_that_matters(script, action):
    assert action_of("Bash", {"command": script}) == action


@pytest.mark.parametrize(
    ("trigger", "arguments", "action"),
    [
        ("exec_command", {"cmd": "make test"}, "make test"),
        ("shell", {"command": ["bash", "-lc", "go vet ./..."]}, "go vet"),
        ("run_shell_command", {"command": "ls"}, "ls"),
        ("execute_bash", {"command": "ls"}, "ls"),
        ("bash", {"commands": "ls"}, "ls"),
        ("terminal", "ls -l", "ls"),
        ("str_replace_editor", {"command": "view", "path": "/a"}, "str_replace_editor"),
        ("run_sql", {"command": "select 1"}, "run_sql"),
        ("Bash", {"command": 7}, "Bash"),
        ("Bash", None, "Bash"),
    ],
)
def test_only_a_shell_tool_has_an_action_other_than_its_trigger(trigger, arguments, action):
    assert action_of(trigger, arguments) == action


@pytest.mark.parametrize(
    ("script", "overrides"),
    [
        ("git push --force-with-lease", ["--force-with-lease"]),
        ("git commit -nm x", ["git commit -n"]),
        ("sudo rm -fr build", ["sudo", "rm -rf"]),
        ("pip install --break-system-packages x", ["--break-system-packages"]),
        ("HUSKY=0 git commit", ["HUSKY"]),
        ("rm -f a; tail -f log; git commit -m 'no --force here'", []),
    ],
)
def test_what_switches_off_a_safeguard_is_told(script, overrides):
    assert [name for command in commands(script) for name in command.overrides] == overrides


@settings(max_examples=150)
@given(st.text(st.sampled_from("ab -=|&;<>()'\"$`{}\\\n#\0é\ud800")))
def test_any_text_has_an_action_on_one_line(script):
    action = action_of("Bash", {"command": script})
    assert action and "\n" not in action
