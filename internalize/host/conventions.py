"""The names that runtimes look up by convention, with no entry or registration to say so."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Iterator

from ..facts.releases import RELEASES, RPC_CLIENTS
from ..model import Need, NeedKind, Role

PROBED_ROLES = ("rpc-client", "device-environment")
"""The runtime carries on if these are absent, so they are needs only where device code uses them."""
PROFILE_VERSION = "__llvm_profile_raw_version"

KERNEL_ENVIRONMENT, _DYNAMIC_ENVIRONMENT = "_kernel_environment", "_dynamic_environment"
_SECTIONS_TABLE = "__llvm_profile_sections"
_COUNTERS = ("__profc_", "__profd_")


def _need(name: str, role: Role, evidence: str, *, certain: bool = True, kind: NeedKind = "variable") -> Need:
    return Need(name, kind, evidence, "runtime", role=role, certain=certain)


def probed(defined: Container[str], releases: Iterable[int]) -> Iterator[Need]:
    # A device library goes with the host runtime that knows its client's name, whatever the compiler.
    for name in RPC_CLIENTS:
        if name in defined:
            yield _need(name, "rpc-client", "the offload runtime, to start its RPC server")
    for name in sorted({RELEASES[release].device_environment for release in releases}):
        if name in defined:
            yield _need(name, "device-environment", "libomptarget, to set the device environment")


def kernel_environments(defined: Container[str], kernels: Iterable[str], releases: Iterable[int]) -> Iterator[Need]:
    suffixes = sorted({RELEASES[release].kernel_suffix for release in releases})
    for kernel in kernels:
        for suffix in suffixes:
            if kernel + suffix in defined:
                yield _need(kernel + suffix, "kernel-environment", f"libomptarget, to configure {kernel}")


def absent_environments(defined: Container[str], kernels: Iterable[str]) -> Iterator[Need]:
    """For finished code. Clang emits the two environments together, and an ompx_bare kernel has neither."""
    for kernel in kernels:
        if kernel + _DYNAMIC_ENVIRONMENT in defined and kernel + KERNEL_ENVIRONMENT not in defined:
            yield _need(kernel + KERNEL_ENVIRONMENT, "kernel-environment", f"libomptarget, to configure {kernel}")


def profile(visible: Collection[str], *, openmp: bool, hides_version: bool = False) -> Iterator[Need]:
    """`visible` is the variables that a plain link would export. LLVM 23 hides the version variable by design."""
    names = [name for name in visible if name.startswith((*_COUNTERS, "__llvm_pr"))]
    has_table = any(name.startswith(_SECTIONS_TABLE) for name in names)
    for name in names:
        if name.startswith(_SECTIONS_TABLE):
            yield _need(name, "profile", "the profile runtime, to find the device's counters")
        elif name.startswith(_COUNTERS):
            # With a table the runtime goes by section, and clang 22's HIP host reads no counters at all.
            yield _need(name, "profile", "the profile runtime, to copy counters", certain=openmp and not has_table)
        elif name.startswith("__llvm_prf_nm"):
            yield _need(name, "profile", "the profile runtime, to copy names", certain=False)
    if PROFILE_VERSION in names or (
        any(name.startswith(_COUNTERS) for name in names) and not (has_table or hides_version)
    ):
        yield _need(PROFILE_VERSION, "profile", "the profile runtime, to label the profile", certain=False)


def structor_kernels(names: Iterable[str]) -> Iterator[Need]:
    for name in names:
        yield _need(name, "structors", "the runtime, to run global constructors or destructors", kind="kernel")
