"""`symbols`."""

from tests.support.paths import GRID_INPUTS, GRID_LOST
from tests.support.samples import device

CHAIN = """
@leaf = internal addrspace(1) global i32 0
@shared = internal addrspace(1) global i32 0
define internal void @_ZN2ns6helperEi(i32) {
  store i32 0, ptr addrspace(1) @leaf
  store i32 0, ptr addrspace(1) @shared
  ret void
}
define internal void @detour() {
  call void @_ZN2ns6helperEi(i32 0)
  ret void
}
define amdgpu_kernel void @first() {
  call void @detour()
  call void @_ZN2ns6helperEi(i32 0)
  ret void
}
define amdgpu_kernel void @second() {
  store i32 0, ptr addrspace(1) @shared
  ret void
}
"""


def test_symbols_can_be_filtered(cli):
    assert cli("symbols --name kept_* --name table", *GRID_INPUTS).symbols.keys() == {
        "kept_used",
        "kept_retain",
        "table",
    }
    assert cli("symbols --name ns::*", device("chain.ll", CHAIN)).symbols.keys() == {"_ZN2ns6helperEi"}
    assert cli("symbols --fate removed", *GRID_INPUTS).symbols.keys() >= GRID_LOST
