"""The repository as a user gets it."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import tools
from tests.support.paths import GRID, GRID_FLAGGED, ROOT


@tools.needs(shutil.which("git"), ROOT / ".git", Path(sys.executable).with_name("pyproject-build"))
def test_installed_from_a_git_url_a_wheel_and_an_sdist_with_no_llvm_on_the_path(tmp_path):
    def run(*command, **options):
        return subprocess.run([*map(str, command)], cwd=tmp_path, capture_output=True, text=True, **options)

    run(sys.executable, "-m", "venv", "env", check=True)
    pip = tmp_path / "env/bin/pip"
    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT, check=True)
    [wheel], [sdist] = tmp_path.glob("*.whl"), tmp_path.glob("*.tar.gz")
    for source in (f"git+{ROOT.as_uri()}", wheel, sdist):
        run(pip, "uninstall", "--yes", "internalize", check=True)
        run(pip, "install", source, check=True)
        for format, sign in (("text", "6 of 13 host symbols"), ("html", "addEventListener")):
            done = run("internalize", "check", *GRID_FLAGGED, "--format", format, env={"PATH": str(pip.parent)})
            assert (done.returncode, sign in done.stdout) == (1, True)
        done = run(
            "internalize", "diagnose", "--log", GRID / "run.log", GRID / "app-flag", env={"PATH": str(pip.parent)}
        )
        assert (done.returncode, (tmp_path / "env/share/cmake/Internalize/InternalizeConfig.cmake").exists()) == (
            1,
            True,
        )


def test_no_fixture_holds_a_path_of_the_machine_that_built_it():
    for path in (ROOT / "fixtures").rglob("*"):
        if path.is_file():
            assert not any(sign in path.read_bytes() for sign in (b"/home/", b"/root/", b"/tmp/", bytes(ROOT))), path
