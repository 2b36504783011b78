"""The repository as a user gets it."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import tools
from tests.support.paths import GRID_INPUTS, ROOT


@tools.needs(shutil.which("git"), ROOT / ".git")
@pytest.mark.skipif(not os.environ.get("NO_SKIPS"), reason="downloads packages; set NO_SKIPS=1 to run it")
def test_installed_from_a_git_url_and_a_wheel_with_no_llvm_on_the_path(tmp_path):
    def run(*command, **options):
        return subprocess.run([*map(str, command)], cwd=tmp_path, capture_output=True, text=True, **options)

    run(sys.executable, "-m", "venv", "env", check=True)
    pip = tmp_path / "env/bin/pip"
    run(pip, "wheel", "--no-deps", ROOT, check=True)
    for source in (f"git+{ROOT.as_uri()}", *tmp_path.glob("*.whl")):
        run(pip, "uninstall", "--yes", "internalize", check=True)
        run(pip, "install", source, check=True)
        for format, sign in (("text", "6 of 13 host symbols"), ("html", "addEventListener")):
            done = run("internalize", "check", *GRID_INPUTS, "--format", format, env={"PATH": str(pip.parent)})
            assert (done.returncode, sign in done.stdout) == (1, True)


def test_no_fixture_holds_a_path_of_the_machine_that_built_it():
    for path in (ROOT / "fixtures").rglob("*"):
        if path.is_file():
            assert not any(sign in path.read_bytes() for sign in (b"/home/", b"/root/", b"/tmp/", bytes(ROOT))), path
