"""The causes that a failure can have, and the symptoms that each gives. The likeliest come first.

The AMD symptoms were seen under the real runtimes (tests/pretend_gpu/faults.py).
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum, StrEnum

from ..rules.faults import Fault, FaultKind, Reach
from .symptoms import Runtime
from .symptoms import Symptom as S

HIP, CUDA, OPENMP, SYCL, HSA = Runtime
Symptoms = Collection[S | tuple[Runtime, S]]
"""A pair is a symptom that only one runtime gives."""


class Fit(IntEnum):
    NEVER = 0
    SOMETIMES = 1
    """Rarely, or only under another release or another way of loading."""
    USUALLY = 2


@dataclass(frozen=True, eq=False)
class KnownCause:
    why: str
    fix: str
    to_confirm: str
    usually: Symptoms = ()
    sometimes: Symptoms = ()
    runtimes: Collection[Runtime] = tuple(Runtime)
    kinds: tuple[FaultKind, ...] = ()
    """The faults that show it in the inputs."""
    proof: S | None = None
    """A symptom that nothing else gives."""

    @property
    def fails_every_name(self) -> bool:
        return any(kind.reach is Reach.GPU and kind is not FaultKind.UNEVEN_TARGETS for kind in self.kinds)

    def fit(self, symptom: S, runtime: Runtime | None) -> Fit:
        runtimes = [r for r in self.runtimes if runtime in (None, r)]
        for fit, listed in ((Fit.USUALLY, self.usually), (Fit.SOMETIMES, self.sometimes)):
            if runtimes and (symptom in listed or any((r, symptom) in listed for r in runtimes)):
                return fit
        return Fit.NEVER


class Step(StrEnum):
    """The next steps that may have been taken already."""

    INPUTS = "pass the program that failed"
    LIBRARIES = "add --with-libraries"
    MACHINE = "save the output of rocminfo or nvidia-smi on that machine as node.txt, and add --machine node.txt"
    ROCM = "run `hipconfig --version` there, and add --runtime rocm-X.Y"
    LIBOMPTARGET = "run `ldd PROGRAM | grep omptarget`, and add --runtime libomptarget-N"
    DRIVER = "save the output of nvidia-smi on that machine as node.txt, and add --machine node.txt"
    RUN = "start the job with `internalize run -- COMMAND`, which sees what it really loads"


_CHECK, _MACHINE, _ROCM, _DRIVER = Step.INPUTS, Step.MACHINE, Step.ROCM, Step.DRIVER
_ON_AMD, _ON_NVIDIA = (HIP, HSA, OPENMP, SYCL), (CUDA, OPENMP, SYCL)
_NO_CODE: Symptoms = {
    S.NO_IMAGE, S.BAD_FUNCTION, S.BAD_FILE, S.OFFLOAD, S.NO_USABLE_IMAGE, S.LAUNCH, S.WRONG_PROCESSOR,
    (CUDA, S.NO_BINARY), (HIP, S.CRASH), (SYCL, S.NOT_FOUND), (SYCL, S.BAD_IMAGE),
}  # fmt: skip
_NO_CODE_SOMETIMES: Symptoms = {
    S.NO_ENTRY, S.BAD_SYMBOL, S.BAD_IMAGE, S.NOT_LOADED, S.NO_JIT, S.BAD_PTX, (HIP, S.NO_BINARY), (CUDA, S.NOT_FOUND),
}  # fmt: skip
_REFUSED = {S.NOT_LOADED, S.LAUNCH, S.OFFLOAD}
_REFUSED_SOMETIMES = {S.NO_USABLE_IMAGE, S.NOT_FOUND, S.BAD_SYMBOL, S.BAD_FUNCTION}

# fmt: off
IN_THE_INPUTS = (
    KnownCause(
        "the name is not in the device code: an Internalize pass, a version script or an #if removed it",
        "keep it in the device link", _CHECK,
        usually={S.NOT_FOUND, S.BAD_SYMBOL, S.LAUNCH, S.OFFLOAD, (CUDA, S.BAD_FUNCTION), (OPENMP, S.NOT_LOADED)},
        sometimes={S.BAD_FUNCTION, S.NO_ENTRY, S.CRASH, S.NULL_FAULT},
        kinds=(FaultKind.MISSING, *(kind for kind in FaultKind if kind.reach is Reach.LOOKUP)),
    ),
    LOST_ENVIRONMENT := KnownCause(
        "a kernel that has lost its _kernel_environment runs in the wrong mode",
        "link without the Internalize option", _CHECK,
        usually={S.NULL_FAULT, S.NOT_FOUND, S.NO_THREADS}, sometimes={S.CRASH, S.OFFLOAD},
        runtimes=(OPENMP, HSA, CUDA), kinds=(FaultKind.MISSING,),
    ),
    WRONG_GPU := KnownCause(
        "the program has no code for the GPU", "build with --offload-arch or -gencode for that GPU", _MACHINE,
        usually=_NO_CODE, sometimes=_NO_CODE_SOMETIMES, kinds=(FaultKind.NO_CODE_FOR_GPU,),
    ),
    UNEVEN := KnownCause(
        "one source file was built for other GPUs than the rest", "build every file for the same GPUs", _MACHINE,
        usually=_NO_CODE, sometimes=_NO_CODE_SOMETIMES, kinds=(FaultKind.UNEVEN_TARGETS,),
    ),
    KnownCause(
        "a variable has one size on the host and another on the device", "give it one type on both sides", _CHECK,
        usually={S.SIZE, (OPENMP, S.NOT_FOUND), (HIP, S.BAD_VALUE)}, sometimes={S.OFFLOAD, S.NOT_LOADED},
        kinds=(FaultKind.SIZE_MISMATCH,),
    ),
    KnownCause(
        "device code uses a name that nothing defines, so its image does not load",
        "link the code that defines it", _CHECK,
        usually={S.UNDEFINED, S.BAD_PTX, (HIP, S.NO_BINARY), (HIP, S.CRASH), *_REFUSED},
        sometimes={S.BAD_IMAGE, *_REFUSED_SOMETIMES}, kinds=(FaultKind.UNDEFINED_REFERENCE,),
    ),
    KnownCause(
        "the runtime is too old for a generic target or for SPIR-V",
        "build with --offload-arch for the GPU itself", _ROCM,
        usually={S.NO_IMAGE, S.BAD_FUNCTION, S.BAD_FILE, S.NO_USABLE_IMAGE, S.WRONG_PROCESSOR, *_REFUSED},
        sometimes={S.NO_BINARY, S.BAD_IMAGE, S.CRASH}, runtimes=_ON_AMD, kinds=(FaultKind.REFUSED_TARGET,),
    ),
    SECOND_GPU := KnownCause(
        "a GPU with no image, such as an integrated one, may be listed first; HIP then fails on the others too",
        "hide that GPU with HIP_VISIBLE_DEVICES", _MACHINE,
        usually={S.BAD_FUNCTION, S.BAD_FILE, S.NO_IMAGE, S.CRASH, S.LAUNCH}, sometimes={S.NO_BINARY}, runtimes=(HIP,),
    ),
    KnownCause(
        "the runtime does not know the code object's version", "build with -mcode-object-version=5", _ROCM,
        usually={S.CODE_OBJECT, S.BAD_IMAGE, S.NO_USABLE_IMAGE, (HIP, S.NO_BINARY), *_REFUSED},
        sometimes=_REFUSED_SOMETIMES, runtimes=_ON_AMD, kinds=(FaultKind.REFUSED_CODE_OBJECT,), proof=S.CODE_OBJECT,
    ),
    KnownCause(
        "HIP is too old for the compressed bundle", "build with --no-offload-compress", _ROCM,
        usually={S.BUNDLE, S.BAD_FUNCTION, S.BAD_FILE, S.CRASH, S.LAUNCH}, sometimes={S.BAD_IMAGE, S.NO_BINARY},
        runtimes=(HIP, SYCL), kinds=(FaultKind.REFUSED_BUNDLE,), proof=S.BUNDLE,
    ),
    KnownCause(
        "the PTX is from a newer toolkit than the driver knows",
        "update the driver, or add a cubin for the GPU", _DRIVER,
        usually={S.NEW_PTX, S.LAUNCH, S.OFFLOAD}, sometimes={S.BAD_PTX, S.NOT_LOADED, S.NO_BINARY},
        runtimes=_ON_NVIDIA, kinds=(FaultKind.REFUSED_PTX,),
    ),
    KnownCause(
        "the cubin is from a newer major release of CUDA than the driver",
        "update the driver, or build with an older toolkit", _DRIVER,
        usually={S.BAD_IMAGE, S.OLD_DRIVER, S.LAUNCH, S.OFFLOAD}, sometimes={S.NOT_LOADED, S.NO_BINARY},
        runtimes=_ON_NVIDIA, kinds=(FaultKind.REFUSED_CUBIN,),
    ),
    KnownCause(
        "the code object has been stripped", "keep -s and strip away from the device link", _CHECK,
        usually={
            S.BAD_ELF, S.BAD_FUNCTION, S.BAD_FILE, (HIP, S.CRASH), (HSA, S.NOT_FOUND), (OPENMP, S.NOT_FOUND), *_REFUSED,
        },
        sometimes=_REFUSED_SOMETIMES, runtimes=_ON_AMD, kinds=(FaultKind.STRIPPED,),
    ),
    KnownCause(
        "the program was linked without its device code", "give the link --offload-arch too", _CHECK,
        usually={S.NO_ENTRY, *_NO_CODE}, sometimes=_NO_CODE_SOMETIMES, kinds=(FaultKind.NO_DEVICE_CODE,),
    ),
    KnownCause(
        "the code object is malformed or wrongly labelled", "build it again with the compiler's own driver", _CHECK,
        usually={S.BAD_IMAGE, S.WRONG_PROCESSOR, (HIP, S.NO_BINARY), *_REFUSED},
        sometimes={S.CODE_OBJECT, S.BAD_ELF, S.BAD_FILE, S.NO_IMAGE, S.CRASH, *_REFUSED_SOMETIMES},
        runtimes=_ON_AMD, kinds=(FaultKind.UNLOADABLE,),
    ),
    KnownCause(
        "the host launches a kernel that it never registers", "keep #if __CUDA_ARCH__ away from the launch", _CHECK,
        usually={S.BAD_FUNCTION, S.LAUNCH}, sometimes={S.BAD_SYMBOL, S.NOT_FOUND, S.CRASH},
        runtimes=(HIP, CUDA), kinds=(FaultKind.NOT_REGISTERED,),
    ),
    KnownCause(
        "one library's kernel reaches another library's code or runtime",
        "link with -Wl,-Bsymbolic", Step.LIBRARIES,
        usually={S.BAD_FUNCTION, S.BAD_SYMBOL, S.NO_BINARY, S.NO_IMAGE, S.LAUNCH}, sometimes={S.BAD_FILE, S.NOT_FOUND},
        runtimes=(HIP, CUDA), kinds=(FaultKind.INTERPOSED,),
    ),
    KnownCause(
        "two code objects or files define one variable", "keep one definition", _CHECK,
        usually={S.DEFINED_TWICE}, kinds=(FaultKind.DUPLICATE_DEFINITION,),
    ),
    BUNDLE_FOR_HSA := KnownCause(
        "the HSA loader was given an offload bundle, and takes only ELF",
        "build with --no-gpu-bundle-output, or take the code object out with `internalize images --extract`",
        "run `internalize images FILE`",
        usually={S.BAD_IMAGE}, runtimes=(HSA,), kinds=(FaultKind.BUNDLE_FOR_HSA,),
    ),
    OTHER_RELEASE := KnownCause(
        "the compiler and libomptarget are of different LLVM releases, and disagree about the kernel's environment",
        "run it with the libomptarget of the compiler that built it, or build it with the runtime's own clang",
        Step.LIBOMPTARGET,
        usually={S.OTHER_RELEASE, S.OFFLOAD}, sometimes={S.NOT_FOUND, S.SIZE, S.NOT_LOADED, S.BAD_IMAGE},
        runtimes=(OPENMP,), kinds=(FaultKind.OTHER_RELEASE,), proof=S.OTHER_RELEASE,
    ),
    KnownCause(
        "HIP before 6.4 cannot load code from a file whose path has a space", "move it to a path with no spaces", _ROCM,
        usually={S.NO_BINARY, S.BAD_FUNCTION, S.BAD_FILE, S.LAUNCH}, sometimes={S.NO_IMAGE, S.BAD_SYMBOL, S.CRASH},
        runtimes=(HIP,), kinds=(FaultKind.REFUSED_PATH,),
    ),
    KnownCause(
        "the fat binary is compressed with zstd, which the driver is too old to unpack",
        "update the driver, or build with --compress-mode=speed", _DRIVER,
        usually={S.BAD_IMAGE, S.LAUNCH}, sometimes={S.NOT_LOADED, S.NO_BINARY},
        runtimes=_ON_NVIDIA, kinds=(FaultKind.REFUSED_COMPRESSION,),
    ),
    HIDDEN_GPUS := KnownCause(
        "a variable hides every GPU", "unset it", _MACHINE,
        usually={S.NO_DEVICE, S.OFFLOAD, S.NO_USABLE_IMAGE, S.LAUNCH}, sometimes={S.CRASH}, kinds=(FaultKind.NO_GPU,),
    ),
    DISGUISED_GPU := KnownCause(
        "HSA_OVERRIDE_GFX_VERSION names another instruction set", "unset it", _MACHINE,
        usually={S.ILLEGAL_INSTRUCTION, S.NULL_FAULT, S.CRASH}, sometimes={S.WRONG_PROCESSOR, S.LAUNCH, S.OFFLOAD},
        runtimes=_ON_AMD, kinds=(FaultKind.WRONG_OVERRIDE,),
    ),
    KnownCause(
        "the ROCm release does not know the GPU", "use a newer ROCm", _ROCM,
        usually={S.NO_DEVICE, S.OFFLOAD, S.NO_USABLE_IMAGE},
        runtimes=(HIP, HSA, OPENMP), kinds=(FaultKind.REFUSED_GPU,),
    ),
)
"""These can be tested against the inputs and the machine."""

OUTSIDE = (
    STALE_CACHE := KnownCause(
        "the bundle is compressed, and comgr 7.0's cache can answer it with the code object of another bundle",
        "run with AMD_COMGR_CACHE=0, or build with --no-offload-compress", "run the job again with AMD_COMGR_CACHE=0",
        usually={S.NOT_FOUND}, runtimes=(HIP,),
    ),
    KnownCause(
        "the device compiler never saw the kernel, so the host asks for an empty name",
        "keep #ifdef __SYCL_DEVICE_ONLY__ away from the submission, and compile its file with -fsycl",
        "search the sources for __SYCL_DEVICE_ONLY__",
        usually={S.NAMELESS_KERNEL}, runtimes=(SYCL,),
    ),
    NO_LIBRARY := KnownCause(
        "rocBLAS was installed without kernels for the GPU",
        "install a build that has them, and point ROCBLAS_TENSILE_LIBPATH at its library folder",
        "look for the GPU's name in /opt/rocm/lib/rocblas/library",
        usually={S.NO_LIBRARY},
    ),
    NO_LT_LIBRARY := KnownCause(
        "hipBLASLt has no index for the GPU in the folder where it looks",
        "point HIPBLASLT_TENSILE_LIBPATH at the folder that has the GPU's index, or install a build for that GPU",
        "look for the GPU's name under hipblaslt/library",
        usually={S.NO_LT_LIBRARY},
    ),
    KnownCause(
        "the library and its index are from different ROCm releases",
        "install both from one release, and unset any *_TENSILE_LIBPATH that points at another", Step.RUN,
        usually={S.BAD_INDEX}, sometimes={S.NO_LIBRARY, S.NO_LT_LIBRARY},
    ),
    KnownCause(
        "the SPIR-V is from a newer compiler than the runtime's, or uses what this GPU lacks",
        "build with --offload-arch for the GPU itself", "run the job with AMD_COMGR_REDIRECT_LOGS=stderr",
        usually={S.BAD_SPIRV}, runtimes=(HIP,),
    ),
    KnownCause(
        "one of the driver's own libraries is missing or of another version, as can happen in a container",
        "update the container toolkit, or reinstall the driver and restart the machine",
        "run nvidia-smi where the job runs",
        usually={S.DRIVER_START},
    ),
    KnownCause(
        "there is no cubin for the GPU, and the driver's PTX compiler is off or not installed",
        "unset CUDA_DISABLE_PTX_JIT, install libnvidia-ptxjitcompiler, or add a cubin for the GPU",
        "run `env | grep PTX_JIT` and `ldconfig -p | grep ptxjit`",
        usually={S.NO_JIT},
    ),
    KnownCause(
        "the module's file is not where the program looks for it",
        "install the file, or correct its path", "run the job under `strace -e trace=openat`",
        usually={S.NO_FILE},
    ),
    NO_DEVICE := KnownCause(
        "the process sees no GPU: none is allocated, a *_VISIBLE_DEVICES variable hides it, or it may not open it",
        "give the job or container a GPU; for AMD, that is /dev/kfd, /dev/dri and the render group", _MACHINE,
        usually={S.NO_DEVICE, S.NO_USABLE_IMAGE}, sometimes={S.OFFLOAD},
    ),
    KnownCause(
        "the driver is older than the runtime library, or its parts do not match",
        "update the driver, or build with an older toolkit", _DRIVER,
        usually={S.OLD_DRIVER},
    ),
    OVERRIDE := KnownCause(
        "HSA_OVERRIDE_GFX_VERSION makes the GPU pass for one that it is not like",
        "unset it, and build for the GPU itself", "run `env | grep HSA_OVERRIDE`",
        usually={S.WRONG_PROCESSOR, S.ILLEGAL_INSTRUCTION}, runtimes=(HIP, HSA, OPENMP),
    ),
    KnownCause(
        "a name was passed as a string where the runtime wants the variable itself",
        "pass the variable, with no quotes and no &", "search the sources for calls such as cudaMemcpyToSymbol",
        usually={S.BAD_SYMBOL}, runtimes=(HIP, CUDA),
    ),
    OWN_STRING := KnownCause(
        "the program looks a name up by a string of its own, and that is not in the image",
        'correct the string, or declare the kernel extern "C"', "run `internalize check PROGRAM --need NAME`",
        usually={S.NOT_FOUND},
    ),
    KnownCause(
        "the message has many causes that have nothing to do with loading, such as a bad pointer or a wrong mapping",
        "debug it as any other failure",
        Step.RUN,
        usually={S.CRASH, S.NULL_FAULT, S.BAD_VALUE, S.OFFLOAD}, sometimes={S.LAUNCH, S.ILLEGAL_INSTRUCTION},
    ),
    OTHER_CODE := KnownCause(
        "the code that failed is not among the inputs; it may be in a library, or in another copy of the program",
        "give diagnose the files that really ran", Step.LIBRARIES,
        sometimes=set(S) - {S.DRIVER_START, S.NO_DEVICE},
    ),
)
"""No input can show or rule out one of these."""
# fmt: on

KNOWN_CAUSES = (*IN_THE_INPUTS, *OUTSIDE)
ONLY_WITH_A_FAULT = (OTHER_CODE, UNEVEN, HIDDEN_GPUS, DISGUISED_GPU)
"""With no inputs, another cause says the same."""


def cause_shown_by(fault: Fault) -> KnownCause | None:
    """None for a fault that leaves no trace in a log."""
    if fault.is_lookup and fault.need and fault.need.role == "kernel-environment":
        return LOST_ENVIRONMENT
    return next((cause for cause in IN_THE_INPUTS if fault.kind in cause.kinds), None)
