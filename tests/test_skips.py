import subprocess
import sys
from pathlib import Path

import pytest

from tests.skips import NO_SHARED


@pytest.mark.parametrize(
    ("source", "passes"),
    [
        (f"def test(): pytest.skip({NO_SHARED!r})", True),
        ("def test(): pytest.skip('the install failed')", False),
        ("@pytest.mark.needs('no-such-program')\ndef test(): pass", False),
        ("pytest.importorskip('no_such_module')", False),
    ],
)
def test_in_ci_only_a_skip_that_is_named_passes(tmp_path, source, passes):
    (tmp_path / "test_one.py").write_text(f"import pytest\n{source}\n")
    options = ["-p", "tests.skips", "--no-skips", "--disable-plugin-autoload", "-rs"]
    command = [sys.executable, "-m", "pytest", *options, "--rootdir", tmp_path, tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert (done.returncode == 0, "does not expect" in done.stdout) == (passes, not passes)
