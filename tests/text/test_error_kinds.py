import pytest

from aiobr_graph.text.error_kinds import error_kind

FRAMES = "".join(f'  File "/app/m{n}.py", line {n}, in f\n    g()\n' for n in range(20))


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ("Error: total is $1,002.50, but paid 3", "total is …, but paid …"),
        ("no card gift_card_5094406 for ann@example.org", "no card … for …"),
        ("cannot open '/srv/data/report.txt'", "cannot open …"),
        ("rows [1, 2, 3] are locked", "rows […] are locked"),
        ("HTTP 404 from https://example.org/a/b", "HTTP 404 from …"),
        ("503 Service Unavailable", "503 Service Unavailable"),
        ("订单12345不存在", "订单…不存在"),
        ("missing field 'reason'", "missing field 'reason'"),
        (f"Traceback (most recent call last):\n{FRAMES}KeyError: 'sku-7'", "KeyError: …"),
        (f"Traceback (most recent call last):\n{FRAMES}TimeoutError", "TimeoutError"),
        ('{"error": {"code": 429, "message": "Slow down"}}', "status 429: Slow down"),
        ("<tool_use_error>Read it first.</tool_use_error>", "Read it first."),
        ("\n", None),
    ],
)
def test_a_kind_loses_the_particulars_and_keeps_the_cause(error, kind):
    assert error_kind(error) == kind


@pytest.mark.parametrize(
    ("output", "kind"),
    [
        ("Exit code 127\n/bin/sh: line 3: pytest: command not found", "pytest: command not found"),
        ("/opt/env/bin/python3: No module named yaml", "No module named yaml"),
        ("a.txt\nb.txt\ntar: invalid option -- 'C'", "tar: invalid option -- 'C'"),
        ("\x1b[31merror\x1b[0m: unknown option '--dry'", "unknown option '--dry'"),
        ("cat: notes: No such file or directory", "cat: …: No such file or directory"),
        ("npm warn cannot read config\nnpm error code E404", "npm error code …"),
        ("collected 3 items\n=== 2 failed, 1 passed in 0.2s ===", "tests failed"),
        ("curl: (60) SSL certificate problem", "curl: (…) SSL certificate problem"),
        ("cp: Datei nicht gefunden", "cp: Datei nicht gefunden"),
        ("<returncode>1</returncode>\n<output>\n</output>", None),
        ("Exit code 1\nthree lines\nof ordinary\noutput", None),
    ],
)
def test_of_a_shells_output_only_a_complaint_tells(output, kind):
    assert error_kind(output, shell=True) == kind


def test_a_value_that_the_call_was_given_is_a_particular():
    assert error_kind("no user zelda", {"zelda"}) == error_kind("no user link", {"link"})
