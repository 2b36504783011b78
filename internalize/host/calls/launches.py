"""Finds the launches of kernels that are not registered, from machine code alone, so that `strip` hides none."""

from __future__ import annotations

import re

from ...containers.reader import occurrences
from ..format import HostCode
from .finder import CallFinder
from .search import Mentions, search
from .space import AddressSpace

LAUNCH = ("cudaLaunchKernel", "cudaLaunchKernel_ptsz", "hipLaunchKernel", "hipLaunchKernel_spt")
_API_NAME = re.compile(rb"cuda[A-Z]\w*(?=\0)")


def static_cuda_runtime(space: AddressSpace, prefix: str) -> dict[int, str]:
    """The functions of libcudart_static.a with such a name. Each hands its own name to profilers, as a string."""
    names = {
        base + at: match[0].decode()
        for base, data in space.read_only_data()
        for at in occurrences(data.view(), prefix.encode())
        if (match := _API_NAME.match(data.view(), at))
    }
    return CallFinder(space).taking(names)


def unregistered_launches(host: HostCode, space: AddressSpace, mentions: Mentions) -> dict[int, int]:
    """Each function that launches such a kernel, with the kernel's stub. That is 0 for an empty stub of nvcc's."""
    launches = mentions.only(LAUNCH.__contains__)
    if host.has_unnamed_runtime and not launches.addresses:
        launches = search(space, static_cuda_runtime(space, "cudaLaunchKernel")).only(LAUNCH.__contains__)
    # An object may be the host half of a compilation, and a handle of 0 is one that could not be read.
    knows_handles = host.is_linked and 0 not in host.handles and (bool(host.handles) or not host.has_unnamed_runtime)

    def stub_of(handle: int, function: str) -> int:
        """Clang registers a CUDA kernel under its stub's address, and a HIP kernel under that of a pointer to it."""
        return space.pointer_at(handle) or 0 if function.startswith("hip") else handle

    def is_unregistered(handle: int, function: str) -> bool:
        if not handle:  # nvcc's stub for a template kernel that its last device pass did not instantiate.
            return function.startswith("cuda")
        stub = stub_of(handle, function) if knows_handles and handle not in host.handles else 0
        return any(0 <= stub - code.address < code.data.size for code in space.code if stub and not code.is_plt)

    found = CallFinder(space, launches).passing(is_unregistered) if launches.addresses else {}
    # Only a stub launches itself. Other code may pass any address, and may never run.
    return {
        start: handle and start
        for start, handle in found.items()
        if start in (handle or start, space.pointer_at(handle))
    }
