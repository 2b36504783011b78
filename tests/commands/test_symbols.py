"""`symbols`."""

from tests.support.paths import GRID_INPUTS, GRID_LOST
from tests.support.samples import CHAIN, device


def test_symbols_can_be_filtered(cli):
    assert cli("symbols --name kept_* --name table", *GRID_INPUTS).symbols.keys() == {
        "kept_used",
        "kept_retain",
        "table",
    }
    assert cli("symbols --name ns::*", device("chain.ll", CHAIN)).symbols.keys() == {"_ZN2ns6helperEi"}
    assert cli("symbols --fate removed", *GRID_INPUTS).symbols.keys() >= GRID_LOST
