"""rocPRIM's trampolines. The names have the shape of those in jax-rocm7-pjrt 0.12.0."""

import pytest

from tests.support import cases, tools

SOURCE = """
#include "gpu.h"
namespace rocprim { inline namespace ROCPRIM_400500_NS {
namespace arch { namespace wavefront { enum class target { size32, size64 }; } }
namespace detail {
enum class target_arch : unsigned { gfx90a = 910, gfx942 = 942, gfx1100 = 1100, gfx1201 = 1201, unknown = ~0u };
template <target_arch, arch::wavefront::target> __global__ void trampoline_kernel() {}
#define BUILD(gpu, size) template __global__ void trampoline_kernel<target_arch::gpu, arch::wavefront::target::size>();
#if !defined(__GFX11__)
BUILD(gfx942, size64) BUILD(unknown, size64)
#if !(defined(__gfx90a__) && LOSE == 910)
BUILD(gfx90a, size64)
#endif
#endif
#if !defined(__GFX9__)
BUILD(gfx1100, size32) BUILD(gfx1201, size32)
#if !(defined(__gfx1100__) && LOSE == 1)
BUILD(unknown, size32)
#endif
#endif
}}}
"""


@tools.needs_llvm()
@pytest.mark.parametrize("options", ["", "-fgpu-rdc"], ids=["finished", "ir"])
@pytest.mark.parametrize(("lose", "lost"), [(0, []), (910, [("gfx90a", "910")]), (1, [("gfx1100", "4294967295")])])
def test_only_those_for_other_gpus_may_be_absent(cli, tmp_path, options, lose, lost):
    (tmp_path / "a.hip").write_text(SOURCE)
    hip = "clang -x hip -nogpulib -nogpuinc -O2 --offload-arch=gfx90a,gfx1100 -I$FIXTURES/common"
    cases.sh(f"{hip} {options} -DLOSE={lose} -c a.hip")
    report = cli("check a.o").json
    assert [(f["arch"], f["symbol"].partition("target_archE")[2].partition("E")[0]) for f in report["findings"]] == lost
    assert [note[17:45] for note in report["notes"] if "rocPRIM" in note] == ["6 rocPRIM trampoline kernels"]
