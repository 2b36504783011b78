"""Targets as people type them."""

import pytest

from internalize.gpus.typed import as_typed


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("GFX90A", "gfx90a"),
        ("gfx90a:xnack-;gfx1100", "gfx90a:xnack- gfx1100"),
        ("80-real;90a-virtual", "sm_80 sm_90a"),
        ("8.0 10.0+PTX, 12.0f", "sm_80 sm_100 sm_120f"),
        ("SM80,compute_100", "sm_80 compute_100"),
        ("hipv4-amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-", "gfx90a:sramecc+:xnack-"),
        ("amdgcn-amd-amdhsa-unknown-gfx10-3-generic", "gfx10-3-generic"),
        ("amdgpu9.0a", "gfx90a"),
    ],
)
def test_spellings(typed, meant):
    assert as_typed(typed) == as_typed(meant) == meant.split()
