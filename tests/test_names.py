"""Names with what a rebuild changes taken out."""

import pytest

from internalize.base.names import stable


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("__omp_offloading_fe00_1a_main_l28", "__omp_offloading_30_99ff_main_l31"),
        ("__omp_offloading_1_2__Z1fv_l2_kernel_environment", "__omp_offloading_1_3__Z1fv_l4_kernel_environment"),
        ("__profc___omp_offloading_1_2_main_l2", "__profc___omp_offloading_1_3_main_l9"),
        ("_ZL1k.intern.db956436e78dd5fa", "_ZL1k.intern.123456789abcdef"),
        ("_ZL1v__static__aa", "_ZL1v__static__bb"),
        ("__llvm_profile_sections_12ab", "__llvm_profile_sections_f"),
    ],
)
def test_names_that_a_rebuild_changes(first, second):
    assert stable(first) == stable(second) == stable(stable(first))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("__omp_offloading_1_2_main_l28", "__omp_offloading_1_2_other_l28"),
        ("__omp_offloading_1_2_main_l2", "__omp_offloading_1_2_main_l2_kernel_environment"),
        ("__omp_offloading_1_2_step_l1_l2", "__omp_offloading_1_2_step_l3_l2"),
        ("_ZL1k.intern.ab", "_ZL1j.intern.ab"),
        ("_ZL1k.intern.ab", "_ZL1k.static.ab"),
        ("table_1", "table_2"),
        ("__llvm_prf_nm_12ab", "__llvm_profile_sections_12ab"),
    ],
)
def test_different_symbols_keep_different_names(first, second):
    assert stable(first) != stable(second)
