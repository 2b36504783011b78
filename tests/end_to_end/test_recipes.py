"""The GitHub Action, the pre-commit hook and the CMake function, each run as its own tool runs it."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import tools
from tests.support.paths import GRID, ROOT

BIN = Path(sys.executable).parent
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
ACTIONLINT = os.environ.get("ACTIONLINT")


def run(*command, cwd, **variables):
    environment = {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}", **{k: str(v) for k, v in variables.items()}}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


@tools.needs(shutil.which("cmake"), shutil.which("ctest"))
@pytest.mark.parametrize(("app", "passes"), [("app-normal", True), ("app-flag", False)])
@pytest.mark.parametrize("when", ["", "POST_BUILD"])
def test_the_cmake_function(tmp_path, app, passes, when):
    lists = (ROOT / "examples/cmake/CMakeLists.txt").read_text()
    (tmp_path / "CMakeLists.txt").write_text(lists.replace("app OPTIONS", f"app {when} OPTIONS"))
    assert run("cmake", "-B", "build", f"-DAPP={GRID / app}", cwd=tmp_path).returncode == 0
    done = run(*(("cmake", "--build", ".") if when else ("ctest", "--output-on-failure")), cwd=tmp_path / "build")
    assert (done.returncode == 0, "grid_points" in done.stdout) == (passes, not passes)


def action(folder, **inputs):
    """Its last step, as the runner starts it, with this installation in place of the first step's."""
    step = ACTION["runs"]["steps"][-1]
    (folder / "temp/internalize").mkdir(parents=True, exist_ok=True)
    (folder / "temp/internalize/bin").symlink_to(BIN)
    variables = {key: inputs.get(re.search(r"inputs\.([-\w]+)", value)[1], "") for key, value in step["env"].items()}
    files = {"RUNNER_TEMP": folder / "temp", "GITHUB_STEP_SUMMARY": "summary", "GITHUB_OUTPUT": "output"}
    return run("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"], cwd=folder, **variables, **files)


@pytest.mark.parametrize(("paths", "code"), [("a b/*-flag", 1), ("\n  a b/app-normal\r\n", 0), ("gone/*", 3), ("", 2)])
def test_the_action(tmp_path, paths, code):
    shutil.copytree(GRID, tmp_path / "a b")
    done = action(tmp_path, paths=paths, args="--require-arch 'gfx90a'", **{"sarif-file": "out.sarif"})
    assert (done.returncode, (tmp_path / "output").read_text()) == (code, f"exit-code={code}\n")
    if code != 2:
        [sarif] = json.loads((tmp_path / "out.sarif").read_text())["runs"]
        assert (len(sarif["results"]), "::error" in done.stdout) == (6 * (code == 1), code != 0)
        assert (tmp_path / "summary").read_text().startswith("## internalize")


@pytest.mark.parametrize("key", ["paths", "args", "sarif-file"])
def test_the_actions_inputs_stay_text(tmp_path, key):
    action(tmp_path, **{"paths": str(GRID / "app-normal"), key: '$(touch ran) `touch ran`; touch ran "$HOME"'})
    assert ((tmp_path / "ran").exists(), (tmp_path / "output").exists()) == (False, True)
    assert not any("${{" in step["run"] for step in ACTION["runs"]["steps"])


@tools.needs(ACTIONLINT)
def test_actionlint_accepts_the_action_and_its_workflow(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "tools/internalize").mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", tmp_path / "tools/internalize")
    (workflows := tmp_path / ".github/workflows").mkdir(parents=True)
    shutil.copy(ROOT / "examples/workflow.yml", workflows)
    done = run(ACTIONLINT, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "")
    for step in ACTION["runs"]["steps"]:  # actionlint does not look into a composite action's scripts.
        (tmp_path / "step.sh").write_text(step["run"])
        assert run(Path(ACTIONLINT).with_name("shellcheck"), "--shell=bash", "step.sh", cwd=tmp_path).stdout == ""


@tools.needs(shutil.which("git"), ROOT / ".git", BIN / "pre-commit")
def test_the_pre_commit_hook(tmp_path):
    run("git", "init", cwd=tmp_path)
    (tmp_path / "internalize.toml").write_text(f'inputs = ["{GRID / "app-flag"}"]')
    done = run("pre-commit", "try-repo", ROOT, "--all-files", cwd=tmp_path, PRE_COMMIT_HOME=tmp_path / "home")
    assert (done.returncode, "6 of 13 host symbols" in done.stdout) == (1, True), done.stdout
