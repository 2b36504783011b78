"""The kinds of fault, and the signs that each can give in a log. The likeliest come first.

The AMD signs were seen under the real runtimes (tests/pretend_gpu/faults.py). A sign may be for one runtime only, as
in `cuda:no-binary`. A ? marks one that is rare, or that only another release or another way of loading gives.
"""

from __future__ import annotations

from typing import NamedTuple

SIGNS = {
    "not-found": "a name was looked up and not found",
    "no-image": "the runtime found no image for a GPU",
    "no-binary": "the runtime has no code that it can use on the GPU",
    "no-usable-image": "libomptarget could use none of the images",
    "bad-function": "a kernel could not be launched, because it was not loaded",
    "bad-file": "HIP could not load the fat binary of a kernel or variable",
    "bad-symbol": "the runtime does not know a variable",
    "bad-image": "the loader refused an image",
    "bad-elf": "HIP could not read a code object's sections",
    "not-loaded": "an image could not be loaded",
    "wrong-processor": "the image is for another processor than the GPU",
    "code-object": "the runtime does not know the code object's version",
    "bundle": "a compressed bundle could not be unpacked",
    "new-ptx": "the PTX is newer than the driver",
    "bad-ptx": "the driver could not compile the PTX",
    "no-jit": "the GPU needs PTX to be compiled, and the driver may not or cannot do that",
    "undefined": "device code uses a name that nothing defines",
    "defined-twice": "two loaded code objects define one variable",
    "size": "a variable has one size on the host and another on the device",
    "other-release": "the compiler and libomptarget are of different releases",
    "nameless-kernel": "the host asked for a SYCL kernel that has no name",
    "no-entry": "a target region was never registered",
    "no-library": "rocBLAS or hipBLASLt has no kernels for the GPU",
    "no-file": "a module's file could not be opened",
    "no-device": "the runtime sees no GPU",
    "old-driver": "the driver does not suit the runtime",
    "null-fault": "a kernel used a null pointer, as one that has lost its _kernel_environment can",
    "launch": "a kernel could not be created or launched",
    "offload": "an OpenMP target region could not run on the GPU",
    "bad-value": "a HIP call was given an argument that is out of range",
    "crash": "the program crashed",
}
VAGUE = ("launch", "offload", "bad-value", "crash")
"""These follow many a failure, so they count only in a log that has no other."""


class Fault(NamedTuple):
    name: str
    rule: str | None
    signs: str
    why: str
    fix: str
    to_confirm: str
    runtimes: str = ""
    """If it is not empty, only these have the fault."""
    proof: str = ""
    """A sign that nothing else gives."""

    def gives(self, sign: str, runtime: str) -> int:
        """2 if that is what it usually gives, 1 if it may, and 0 if it cannot."""
        if runtime and self.runtimes and runtime not in self.runtimes.split():
            return 0
        listed = (word.rpartition(":") for word in self.signs.split())
        own = (word for only, _, word in listed if word.rstrip("?") == sign and (not runtime or only in ("", runtime)))
        return max((2 - word.endswith("?") for word in own), default=0)


_CHECK = "internalize check PROGRAM"
_MACHINE = "rocminfo > node.txt, or nvidia-smi > node.txt, and add --machine node.txt"
_ROCM = "hipconfig --version, and add --runtime rocm-X.Y"
_DRIVER = "nvidia-smi > node.txt, and add --machine node.txt"
_LOGGING = "run it again with AMD_LOG_LEVEL=1, and diagnose that log"
_NO_CODE = (
    "no-image bad-function bad-file cuda:no-binary hip:no-binary? hip:crash offload no-usable-image no-entry? launch "
    "sycl:not-found sycl:bad-image cuda:not-found? bad-symbol? bad-image? not-loaded? wrong-processor no-jit? bad-ptx?"
)
_REFUSED = "not-loaded launch offload no-usable-image? not-found? bad-symbol? bad-function?"

FAULTS = {fault.name: fault for fault in (
    Fault(
        "lost-name", "missing",
        "not-found bad-symbol cuda:bad-function bad-function? launch offload no-entry? openmp:not-loaded crash? "
        "null-fault?",
        "the name is not in the device code: an Internalize pass, a version script or an #if removed it",
        "keep it in the device link", _CHECK,
    ),
    Fault(
        "lost-environment", "missing", "null-fault crash? offload? not-found",
        "a kernel that has lost its _kernel_environment runs in the wrong mode", "link without the Internalize option",
        _CHECK, "openmp hsa cuda",
    ),
    Fault(
        "wrong-gpu", "missing-arch", _NO_CODE, "the program has no code for the GPU",
        "build with --offload-arch or -gencode for that GPU", _MACHINE,
    ),
    Fault(
        "uneven", "uneven-targets", _NO_CODE, "one source file was built for other GPUs than the rest",
        "build every file for the same GPUs", _MACHINE,
    ),
    Fault(
        "size", "size-mismatch", "size openmp:not-found hip:bad-value offload? not-loaded?",
        "a variable has one size on the host and another on the device", "give it one type on both sides", _CHECK,
    ),
    Fault(
        "undefined", "undefined-reference", f"undefined hip:no-binary hip:crash bad-ptx bad-image? {_REFUSED}",
        "device code uses a name that nothing defines, so its image does not load", "link the code that defines it",
        _CHECK,
    ),
    Fault(
        "generic", "runtime-refuses",
        "no-image bad-function bad-file no-binary? launch offload no-usable-image not-loaded bad-image? "
        "wrong-processor crash?",
        "the runtime is too old for a generic target or for SPIR-V", "build with --offload-arch for the GPU itself",
        _ROCM, "hip hsa openmp sycl",
    ),
    Fault(
        "second-gpu", None, "bad-function bad-file no-binary? no-image crash launch",
        "a GPU with no image, such as an integrated one, may be listed first; HIP then fails on the others too",
        "hide it with HIP_VISIBLE_DEVICES", _MACHINE, "hip",
    ),
    Fault(
        "code-object", "runtime-refuses", f"code-object hip:no-binary bad-image no-usable-image {_REFUSED}",
        "the runtime does not know the code object's version", "build with -mcode-object-version=5", _ROCM,
        "hip hsa openmp sycl", "code-object",
    ),
    Fault(
        "bundle", "runtime-refuses", "bundle bad-function bad-file crash launch bad-image? no-binary?",
        "HIP is too old for the compressed bundle", "build with --no-offload-compress", _ROCM, "hip sycl", "bundle",
    ),
    Fault(
        "ptx", "runtime-refuses", "new-ptx bad-ptx? not-loaded? launch offload no-binary?",
        "the PTX is from a newer toolkit than the driver knows", "update the driver, or add a cubin for the GPU",
        _DRIVER, "cuda openmp sycl",
    ),
    Fault(
        "cubin", "runtime-refuses", "bad-image old-driver not-loaded? launch offload no-binary?",
        "the cubin is from a newer major release of CUDA than the driver",
        "update the driver, or build with an older toolkit", _DRIVER, "cuda openmp sycl",
    ),
    Fault(
        "stripped", "unloadable", f"bad-elf bad-function bad-file hip:crash hsa:not-found openmp:not-found {_REFUSED}",
        "the code object has been stripped", "keep -s and strip away from the device link", _CHECK,
        "hip hsa openmp sycl",
    ),
    Fault(
        "no-device-code", "no-image", f"{_NO_CODE} no-entry",
        "the program was linked without its device code", "give the link --offload-arch too", _CHECK,
    ),
    Fault(
        "unloadable", "unloadable",
        f"bad-image wrong-processor code-object? bad-elf? bad-file? hip:no-binary no-image? crash? {_REFUSED}",
        "the code object is malformed or wrongly labelled", "build it again with the compiler's own driver", _CHECK,
        "hip hsa openmp sycl",
    ),
    Fault(
        "not-registered", "not-registered", "bad-function bad-symbol? not-found? launch crash?",
        "the host launches a kernel that it never registers", "keep #if __CUDA_ARCH__ away from the launch", _CHECK,
        "hip cuda",
    ),
    Fault(
        "interposed", "interposed", "bad-function bad-symbol no-binary no-image bad-file? not-found? launch",
        "one library's kernel reaches another library's code or runtime", "link with -Wl,-Bsymbolic",
        f"{_CHECK} --with-libraries", "hip cuda",
    ),
    Fault(
        "defined-twice", "duplicate-definition", "defined-twice", "two code objects or files define one variable",
        "keep one definition", _CHECK,
    ),
    Fault(
        "bundle-for-hsa", "unloadable", "bad-image", "the HSA loader was given an offload bundle, and takes only ELF",
        "build with --no-gpu-bundle-output, or take the code object out with `internalize images --extract`",
        "internalize images FILE", "hsa",
    ),
    Fault(
        "other-release", "runtime-refuses", "other-release not-found? offload size? not-loaded? bad-image?",
        "the compiler and libomptarget are of different LLVM releases, and disagree about the kernel's environment",
        "run it with the libomptarget of the compiler that built it, or build it with the runtime's own clang",
        "ldd PROGRAM | grep omptarget", "openmp", "other-release",
    ),
    Fault(
        "unknown-gpu", "runtime-refuses", "no-device offload no-usable-image", "the ROCm release does not know the GPU",
        "use a newer ROCm", _ROCM, "hip hsa openmp",
    ),
)}  # fmt: skip
"""These can be tested against the inputs and the machine."""

OUTSIDE = {fault.name: fault for fault in (
    Fault(
        "stale-cache", None, "not-found",
        "the bundle is compressed, and comgr 7.0's cache can answer it with the code object of another bundle",
        "run with AMD_COMGR_CACHE=0, or build with --no-offload-compress", "AMD_COMGR_CACHE=0 PROGRAM", "hip",
    ),
    Fault(
        "nameless-kernel", None, "nameless-kernel",
        "the device compiler never saw the kernel, so the host asks for an empty name",
        "keep #ifdef __SYCL_DEVICE_ONLY__ away from the submission, and compile its file with -fsycl",
        "grep -rn __SYCL_DEVICE_ONLY__ SOURCES", "sycl",
    ),
    Fault(
        "no-library", None, "no-library", "rocBLAS or hipBLASLt was installed without kernels for the GPU",
        "install a build that has them, and point ROCBLAS_TENSILE_LIBPATH at its library folder",
        "ls /opt/rocm/lib/rocblas/library",
    ),
    Fault(
        "no-jit", None, "no-jit",
        "there is no cubin for the GPU, and the driver's PTX compiler is off or not installed",
        "unset CUDA_DISABLE_PTX_JIT, install libnvidia-ptxjitcompiler, or add a cubin for the GPU",
        "env | grep PTX_JIT; ldconfig -p | grep ptxjit",
    ),
    Fault(
        "no-file", None, "no-file", "the module's file is not where the program looks for it",
        "install the file, or correct its path", "strace -e trace=openat PROGRAM",
    ),
    Fault(
        "no-device", None, "no-device no-usable-image offload?",
        "the process sees no GPU: none is allocated, a *_VISIBLE_DEVICES variable hides it, or it may not open it",
        "give the job or container a GPU; for AMD, that is /dev/kfd, /dev/dri and the render group", _MACHINE,
    ),
    Fault(
        "old-driver", None, "old-driver", "the driver is older than the runtime library, or its parts do not match",
        "update the driver, or build with an older toolkit", _DRIVER,
    ),
    Fault(
        "override", None, "wrong-processor", "HSA_OVERRIDE_GFX_VERSION makes the GPU pass for one that it is not like",
        "unset it, and build for the GPU itself", "env | grep HSA_OVERRIDE", "hip hsa openmp",
    ),
    Fault(
        "as-string", None, "bad-symbol", "a name was passed as a string where the runtime wants the variable itself",
        "pass the variable, with no quotes and no &", "grep -rn 'Symbol *(' SOURCES", "hip cuda",
    ),
    Fault(
        "own-string", None, "not-found",
        "the program looks a name up by a string of its own, and that is not in the image",
        'correct the string, or declare the kernel extern "C"', f"{_CHECK} --need NAME",
    ),
    Fault(
        "bug", None, "crash null-fault bad-value offload launch?",
        "the message has many causes that have nothing to do with loading, such as a bad pointer or a wrong mapping",
        "debug it as any other failure", f"{_LOGGING}; for OpenMP, use LIBOMPTARGET_INFO=-1",
    ),
    Fault(
        "other-code", None, " ".join(f"{sign}?" for sign in SIGNS),
        "the code that failed is not among the inputs; it may be in a library, or in another copy of the program",
        "give diagnose the files that really ran", "add --with-libraries",
    ),
)}  # fmt: skip
"""No input can show or rule out one of these."""
