"""What a test needs, and which tests may skip in CI.

`@pytest.mark.needs("java")` skips a test where a program is not on PATH, and the `shared` fixture
where `../shared` is absent. `-m "not needs and not shared"` leaves both kinds out. With
`--no-skips`, a skip fails the run unless its reason is one of `EXPECTED`: otherwise an install
that failed would pass for success.
"""

import shutil

import pytest

NO_SHARED = "../shared, with the public runs and known answers, is absent"
NO_MOUNT = "a small file system cannot be mounted here"
CREWAI_APART = "CrewAI is absent; test_crewai_apart.py runs these"
EXPECTED = (NO_SHARED, NO_MOUNT, CREWAI_APART)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail on a skip that is not expected.")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*programs): skip unless these are on PATH")
    config.addinivalue_line("markers", "shared: reads ../shared, through the fixture of that name")
    if config.getoption("--no-skips"):
        config.pluginmanager.register(_NoSkips())


def pytest_itemcollected(item):
    if "shared" in getattr(item, "fixturenames", ()):
        item.add_marker("shared")
    for program in (name for mark in item.iter_markers("needs") for name in mark.args):
        if not shutil.which(program):
            reason = f"{program} is not on PATH; a script in .ci/ installs it"
            item.add_marker(pytest.mark.skip(reason=reason))


class _NoSkips:
    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self):
        return _judged((yield))

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self):
        return _judged((yield))


def _judged(report):
    if report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if reason not in EXPECTED:
            report.outcome = "failed"
            report.longrepr = f"skipped ({reason}), and tests/skips.py does not expect that"
    return report
