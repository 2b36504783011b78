"""Targets as people type them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from internalize.gpus.parse import as_required, as_typed
from internalize.gpus.processors import PROCESSORS
from tests.support.paths import HIP


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("GFX90A", "gfx90a"),
        ("gfx90a:xnack-;gfx1100", "gfx90a:xnack- gfx1100"),
        ("80-real;90a-virtual", "sm_80 sm_90a"),
        ("8.0 10.0+PTX, 12.0f", "sm_80 sm_100 sm_120f"),
        ("SM80,compute_100", "sm_80 sm_100"),
        ("hipv4-amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-", "gfx90a:sramecc+:xnack-"),
        ("amdgcn-amd-amdhsa-unknown-gfx10-3-generic", "gfx10-3-generic"),
        ("amdgpu9.0a", "gfx90a"),
        ("MI250X,mi300a MI 210", "gfx90a gfx942"),
        ("AMD Radeon RX 7900 XTX;RX 7700S;rx7700xt", "gfx1100 gfx1102 gfx1101"),
        ("NVIDIA H100 80GB HBM3, A100-SXM4-80GB, RTX 4070 Ti gfx90a", "sm_90 sm_80 sm_89 gfx90a"),
        ("intel_gpu_dg2_g10 arl-s 20.1.0 30.1.0 xe2-hpg", "acm_g10 mtl_u bmg_g21 ptl_u bmg_g31"),
    ],
)
def test_spellings(typed, meant):
    assert as_typed(typed) == as_typed(meant) == meant.split()


def test_what_a_requirement_asks_of_the_code():
    assert as_required("8.0 9.0+PTX;86-real;89-virtual") == ["sm_80", "sm_90", "compute_90", "sm_86-real", "compute_89"]


@given(
    st.lists(st.sampled_from([(name, row.name) for row in PROCESSORS.values() for name in row.products])),
    st.sampled_from(", ;"),
)
def test_any_list_of_products(products, separator):
    typed = separator.join(name for name, _ in products)
    assert as_required(typed) == as_required(" ".join(as_required(typed))) == [target for _, target in products]


@pytest.mark.parametrize(("typed", "nearest"), [("MI255X", "MI250X"), ("gfx94", "gfx942"), ("sm_8", "sm_8")])
def test_a_name_that_is_no_gpu_is_a_usage_error(cli, typed, nearest):
    run = cli("check", HIP / "app", "--require-arch", typed)
    assert (run.code, nearest in run.err.partition("the nearest")[2]) == (2, True)


@pytest.mark.parametrize("typed", ["rocm", "rocm-6", "cuda", "opencl-3.0", "6.3"])
def test_a_runtime_needs_a_name_and_a_version(cli, typed):
    assert cli("check", HIP / "app", "--runtime", typed).code == 2
