"""Where the fixtures are, and what the real tools made of them."""

import json
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "fixtures"
GRID = FIXTURES / "openmp-grid-points"
HIP = FIXTURES / "hip-basic"
DEVRT = FIXTURES / "common/devrt.22.full.bc"
GRID_INPUTS = [GRID / "grid.22.full.bc", DEVRT, GRID / "grid.22.host.ll"]
GRID_FLAGGED = ["--policy", "amdgpu-lto", *GRID_INPUTS]
COMMAND = [sys.executable, "-m", "internalize"]


def expected(case):
    return json.loads((FIXTURES / case / "expected.json").read_text())


GRID_NEEDS = set(expected("openmp-grid-points")["needs"]["grid"])
GRID_LOST = set(expected("openmp-grid-points")["lost"]["grid.22.full.flag"])
