import pytest

from aiobr_graph.importers.failure_wording import reads_as_failure

FAILURES = [
    "Error",
    "Error fetching the page",
    "Error while reading",
    "Error 503",
    "Error file not found",
    "Error code: 429 - slow down",
    "fatal: bad revision 'x'",
    "ls: cannot access 'a': No such file or directory",
    "/bin/sh: 1: jq: not found",
    "a.txt\nrm: b: Permission denied\n",
    "tar: invalid option -- 'Q'\nTry 'tar --help' for more information.",
    "make: *** No rule to make target 'x'.  Stop.",
    "curl: (6) Could not resolve host",
    "HTTP 404: Not Found",
    "500 Server Error: Internal Server Error for url: /a",
    "[Errno 2] No such file or directory: 'a'",
    "ENOENT: no such file or directory, open 'a'",
    "Failed to connect to the database",
    "ok so far\nTraceback (most recent call last):\n  File 'a'\nKeyError: 1\n",
    '{"data": {"order": null}, "errors": [{"message": "Not authorised"}]}',
    '{"statusCode": 403, "message": "Forbidden"}',
]
RESULTS = [
    "Error budgets explained",
    "Error handling in Go: a guide",
    "Error count: 0",
    "Failed logins this week: 3",
    "3 failed, 9 passed",
    "status: failed",
    "warning: could not read the cache",
    "notes.txt:3: No such file or directory",
    "cat: a: No such file or directory\nfell back to b",
    "Traceback is a word\nKeyError is a class",
    '{"data": {"order": 1}, "errors": [{"message": "slow"}]}',
    '{"valid": false, "errors": ["too short"]}',
    '{"code": 404, "city": "Atlanta"}',
]


@pytest.mark.parametrize("output", FAILURES + RESULTS)
def test_usual_messages_of_failure_are_told_from_text_that_mentions_one(output):
    assert reads_as_failure(output) == (output in FAILURES)
