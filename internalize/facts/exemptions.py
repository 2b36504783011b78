"""Every reason to stay silent about something that would otherwise be a finding or a problem."""

from __future__ import annotations

import re
from enum import Enum
from functools import cached_property
from typing import NamedTuple


class Exemption(Enum):
    """Each has its reason, its source and, if it goes by name, a pattern for the names."""

    INTRINSIC = "the back end lowers an intrinsic", "LLVM's LangRef", r"(?s)llvm\..*"
    BUILT_IN = "the C library or the driver's built-ins supply it", "dlopen(3); the OpenCL SPIR-V environment"
    NULL_IF_WEAK = "the linker makes an undefined weak reference null", "lld/ELF/Symbols.cpp"
    SHARED_MEMORY = "dynamic shared memory gets its size at the launch", "AMDGPULowerModuleLDSPass.cpp"
    LINKER_DEFINED = (
        "the linker defines it", "lld/ELF/Writer.cpp",
        r"__(?:start|stop)_\w+|__(?:init|fini)_array_(?:start|end)|__ehdr_start|__dso_handle|_DYNAMIC",
    )  # fmt: skip
    CUDA_BUILT_IN = (
        "the CUDA driver supplies it, or the back end or ptxas replaces it", "PTX Interoperability, System Calls",
        r"vprintf|malloc|free|__assertfail|__(?:nvvm|cuda)_\w+|__cudaCDP\w+|cuda(?:LaunchDevice|GetParameterBuffer)\w*"
        r"|cudaGraph(?:Launch|SetConditional|KernelNode\w+)|cnp\w+|__nv_ptx_builtin_\w+",
    )  # fmt: skip
    PRINTF = "the back end lowers printf", "AMDGPUPrintfRuntimeBinding.cpp", "printf"
    OPENMP_RUNTIME = (
        "the OpenMP device runtime defines it, and is not among the inputs", "offload/DeviceRTL",
        r"(?:__kmpc|ompx?|_*llvm_omp|__omp_rtl)_\w+|_ZN4ompx\w+|v?printf|malloc|free|__assert_fail",
    )  # fmt: skip
    LATE_RUNTIME_CALL = "only our optimizer calls it, not knowing that the link is over", "OpenMPOpt.cpp", r"__kmpc_.*"
    SUPPLIED = "the host defines it at load time", "--supplied"
    NOT_RELOCATED = "ROCr ignores an untyped name that no relocation uses", "ROCr, loader/executable.cpp"
    LINKED_LATER = "a device link, or another of the files, can still define it", "nvlink; cuLinkAddData"
    NEVER_LOADED = "HIP loads a code object only when something in it is used", "HIP, hip_code_object.cpp"
    EMPTY_FAT_BINARY = "it defines nothing, and nothing is looked up in it", "nvcc's device link"
    HEADER_OBJECT = (
        "a header puts it in every file, and the program does not use it", "CUB, Thrust, libcu++ and rocThrust",
        r"(?a)_ZN3cub\w*?11EmptyKernel\w*+|(?=.*_INTERNAL_)\w*?_ZN\d+_INTERNAL_\w+?(?:4cuda3std|4cuda\d|6thrust|3cub)\w++"
        r"|_ZN(?:6thrust|7rocprim|6hipcub)\w*?L\d+\w++",
    )  # fmt: skip
    SPECIAL_TARGET = "it has code only for a or f targets, which hosts launch only there", "published CUDA libraries"
    NOTHING_REGISTERED = "its host file was read, and registers nothing with this fat binary", "clang's CGCUDANV.cpp"
    ROCPRIM_TRAMPOLINE = "rocPRIM compiles it only for another wavefront size", "ROCm/rocm-libraries PR 3680"
    EMPTY_LIBC = (
        "the C library ships it empty, for old link lines", "glibc 2.34's NEWS; musl's Makefile",
        r"(?:.*/)?lib(?:pthread(?:_nonshared)?|rt|dl|util|anl|m|crypt|xnet|resolv)\.a",
    )  # fmt: skip
    RUNTIME_LIBRARY = (
        "it is a runtime, which holds none of a user's kernels", "the packages of glibc, GCC, LLVM, ROCm and CUDA",
        r"(?:ld-linux[-\w]*|lib(?:c|m|dl|rt|util|pthread))\.so\.\d+|lib(?:gcc_s|stdc\+\+|c\+\+|c\+\+abi|cuda"
        r"|cudart|nvidia-ml|amdhip64|amd_comgr|hsa-runtime64|i?omp5?|gomp|omptarget|LLVM|sycl"
        r"|ze_loader|ur_loader|OpenCL)(?:-[0-9a-f]{8}|-\d[\w.]*)?\.so[-.\w]*",
    )  # fmt: skip
    PROFILER = "it is a profiler's library, in which no job looks a name up", "facts/libraries.txt"
    DISPATCHER = "its library picks kernels by GPU, and is judged as a whole", "facts/libraries.txt"
    OTHER_VENDOR = "it is for another vendor's GPUs, and a library beside it serves this one", "its targets"
    NOT_RUN = (
        "its package installs it as source code or for building programs", "the package's list of files",
        r"(?s).*\.(?:py[ci]?|h|hpp|hh|cuh|inl|cmake|a|o|bc|ll|ltoir(?:\.fatbin)?|rlib)",
    )  # fmt: skip
    NOT_INSTALLED = "it is conda's cache, or the kernel's view of a running system", "conda; file-hierarchy(7)"
    SHADER = "it is a shader for a graphics interface, and no compute runtime loads it", "its SPIR-V memory model"
    PROBE = "its library builds it only to ask what the driver supports", "oneDNN and oneMKL", "_"
    NO_NAMES = (
        "it has no kernel or variable that a host could look up", "its symbol table",
        r"__nv_reservedSMEM_\w+|\.nv\..*",  # ptxas puts these even in an empty cubin.
    )  # fmt: skip
    UNUSED_LIBRARY = "it is a library that no link takes code from", "the link, or the package that ships it"
    COMPILERS_LIBRARY = (
        "it is a compiler's own device library", "libdevice, ROCm's device libraries, libclc and Intel's libdevice",
        r"__(?:nv|ocml|ockl|oclc|clc|kmpc|asan|devicelib|imf|itt|spirv|opencl|atomic_work_item|hip)_\w+",
    )  # fmt: skip
    BY_PRODUCT = "its index shows that nothing loads it", "Triton, compiler.py; Tensile, PlaceholderLibrary.hpp"
    SYCL_BUILT_IN = (
        "the driver or the SYCL runtime's device libraries supply it",
        "intel/llvm, ModuleSplitter.cpp; cl_intel_rt_production",
        r"(?s)(?:_Z\d+)?__(?:spirv|devicelib|builtin|esimd|imf|itt|[amt]san|sycl|clc|intel|ocl)_.*"
        r"|_*INTEL_.*|__SubDeviceID"
        r"|(?:_Z\d+)?intel_(?:ray_query_|get_hit_|get_ray_|has_committed_hit|is_traversal_done).*",
    )  # fmt: skip
    TOO_NEW = "its IR is too new to read, and its program is checked in its place", "the program's own needs"
    VERSION_CONTROL = "version control data", "Git, Mercurial and Subversion", r"(?s)(?:.*/)?\.(?:git|hg|svn)"
    CMAKE_PROBE = (
        "CMake's tests of the compiler", "CMakeDetermineCompilerId.cmake",
        r"(?s)(?:.*/)?CMakeFiles/(?:\d+\.\d+\.\d[-\w.]*|CMakeTmp|CMakeScratch)",
    )  # fmt: skip

    def __init__(self, reason: str, source: str, names: str = "") -> None:
        self.reason, self.source, self._names = reason, source, names

    def covers(self, name: str) -> bool:
        return bool(self._pattern.fullmatch(name))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(self._names)


class Exempted(NamedTuple):
    exemption: Exemption
    subject: str
    """The symbol, image or file."""
