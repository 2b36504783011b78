"""The recipes in the manual."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import tools
from tests.support.paths import GRID, ROOT


@tools.needs(shutil.which("cmake"), shutil.which("ctest"))
@pytest.mark.parametrize(("app", "passes"), [("app-normal", True), ("app-flag", False)])
def test_the_cmake_recipe(tmp_path, app, passes):
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    configure = ["cmake", "-S", ROOT / "examples/cmake", "-B", tmp_path, f"-DAPP={GRID / app}"]
    subprocess.run(configure, env=environment, check=True, capture_output=True)
    done = subprocess.run(["ctest", "--output-on-failure"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode == 0) == passes
    assert ("name       grid_points" in done.stdout) != passes
