"""The public API."""

import pytest

import internalize
from tests.support.paths import GRID_INPUTS, GRID_LOST, ROOT


def test_the_public_api_is_the_listed_one():
    manual = (ROOT / "docs/api.md").read_text()
    assert all(f"`{name}" in manual and getattr(internalize, name) for name in internalize.__all__)
    report = internalize.check(GRID_INPUTS, internalize.Options(policy="amdgpu-lto"))
    assert ({finding.symbol for finding in report.findings}, report.exit_code) == (GRID_LOST, 1)
    with pytest.raises(internalize.UsageError):
        internalize.Options(need="one_name")
