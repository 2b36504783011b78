"""A quick share of the comparison in `python -m tests.support.folding`."""

import pytest

from tests.support import folding, tools
from tests.support.paths import FIXTURES


@tools.needs_llvm()
@pytest.mark.parametrize("level", [2, 3])
def test_loads_that_turn_on_the_order_of_passes(tmp_path, level):
    real, ours = folding.exported([(FIXTURES / "folding.ll.txt").read_text()], tmp_path, level)
    assert real
    assert ours == real


@tools.needs_llvm()
def test_the_same_loads_fold_as_in_lld(tmp_path):
    real, ours = folding.exported(folding.kernels(1000)[:400], tmp_path)
    assert 200 < len(real) < 1000
    assert ours == real
