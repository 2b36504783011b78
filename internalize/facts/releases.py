"""Everything that differs between the LLVM releases that can be modelled.

Each row follows AMDGPUTargetMachine.cpp, Internalize.cpp and libomptarget's plugins at the tag in its `source`.
"""

from __future__ import annotations

from typing import NamedTuple


class LlvmRelease(NamedTuple):
    source: str
    flag_acts_in: frozenset[str]
    """The pipelines in which -amdgpu-internalize-symbols adds the pass."""
    keeps_nvptx_rpc_client: bool
    """Internalize exempts __llvm_rpc_client by name, on NVPTX alone."""
    api_list_globs: bool
    """The public API list takes globs, not just exact names."""
    device_environment: str
    """The variable that libomptarget writes the device's settings to."""
    kernel_suffix: str
    """Added to a kernel's name, the variable that libomptarget reads its configuration from."""
    rpc_client: str | None
    hip_uses_classic_driver: bool = True
    """By default. That driver passes -amdgpu-internalize-symbols to lld, and the linker wrapper does not."""


_BEFORE_LINK = frozenset({"default", "thinlto", "pre-link"})
_AT_LINK = frozenset({"default", "thinlto", "lto"})
_OLD_ENVIRONMENT, _ENVIRONMENT = "omptarget_device_environment", "__omp_rtl_device_environment"
LIBC_RPC_CLIENT, RPC_CLIENT = "__llvm_libc_rpc_client", "__llvm_rpc_client"

RELEASES = {
    14: LlvmRelease("llvmorg-14", _BEFORE_LINK, False, False, _OLD_ENVIRONMENT, "_exec_mode", None),
    15: LlvmRelease("llvmorg-15", _BEFORE_LINK, False, True, _OLD_ENVIRONMENT, "_exec_mode", None),
    16: LlvmRelease("llvmorg-16", _BEFORE_LINK, False, True, _ENVIRONMENT, "_exec_mode", None),
    17: LlvmRelease("llvmorg-17", _BEFORE_LINK, False, True, _ENVIRONMENT, "_exec_mode", LIBC_RPC_CLIENT),
    18: LlvmRelease("llvmorg-18", _BEFORE_LINK, False, True, _ENVIRONMENT, "_kernel_environment", LIBC_RPC_CLIENT),
    19: LlvmRelease("llvmorg-19", _BEFORE_LINK, False, True, _ENVIRONMENT, "_kernel_environment", LIBC_RPC_CLIENT),
    20: LlvmRelease("llvmorg-20", _AT_LINK, True, True, _ENVIRONMENT, "_kernel_environment", RPC_CLIENT),
    21: LlvmRelease("llvmorg-21", _AT_LINK, True, True, _ENVIRONMENT, "_kernel_environment", RPC_CLIENT),
    22: LlvmRelease("llvmorg-22", _AT_LINK, True, True, _ENVIRONMENT, "_kernel_environment", RPC_CLIENT),
    23: LlvmRelease("llvmorg-23", _AT_LINK, True, True, _ENVIRONMENT, "_kernel_environment", RPC_CLIENT, False),
}
DEFAULT = 22
"""The release that is modelled unless something says otherwise. It is also llvmlite's."""
INTEL_RELEASES = {"2025.3": 21}
"""The LLVM release that a version of Intel's compiler is built on."""
RPC_CLIENTS = sorted({release.rpc_client for release in RELEASES.values() if release.rpc_client})
