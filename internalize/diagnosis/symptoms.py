"""What a line of a log can show, and which runtime can have printed it."""

from __future__ import annotations

from enum import Enum, StrEnum

from ..producers import producer_of


class Runtime(StrEnum):
    """All but HSA are spelled as their languages are."""

    HIP = "hip"
    CUDA = "cuda"
    OPENMP = "openmp"
    SYCL = "sycl"
    HSA = "hsa"

    @property
    def vendor(self) -> str:
        """Empty if it runs on several vendors' GPUs."""
        return "amd" if self is Runtime.HSA else producer_of(self).vendor

    @property
    def display_name(self) -> str:
        return {Runtime.HSA: "the HSA runtime", Runtime.OPENMP: "libomptarget"}.get(self) or producer_of(self).title


class Symptom(Enum):
    """Each value says what it means. messages.txt spells the names in lower case, with hyphens."""

    NOT_FOUND = "a name was looked up and not found"
    NO_IMAGE = "the runtime found no image for a GPU"
    NO_BINARY = "the runtime has no code that it can use on the GPU"
    NO_USABLE_IMAGE = "libomptarget could use none of the images"
    BAD_FUNCTION = "a kernel could not be launched, because it was not loaded"
    BAD_FILE = "HIP could not load the fat binary of a kernel or variable"
    BAD_SYMBOL = "the runtime does not know a variable"
    BAD_IMAGE = "the loader refused an image"
    BAD_ELF = "HIP could not read a code object's sections"
    NOT_LOADED = "an image could not be loaded"
    WRONG_PROCESSOR = "the image is for another processor than the GPU"
    CODE_OBJECT = "the runtime does not know the code object's version"
    BUNDLE = "a compressed bundle could not be unpacked"
    NEW_PTX = "the PTX is newer than the driver"
    BAD_PTX = "the driver could not compile the PTX"
    NO_JIT = "the GPU needs PTX to be compiled, and the driver may not or cannot do that"
    UNDEFINED = "device code uses a name that nothing defines"
    DEFINED_TWICE = "two loaded code objects define one variable"
    SIZE = "a variable has one size on the host and another on the device"
    OTHER_RELEASE = "the compiler and libomptarget are of different releases"
    NAMELESS_KERNEL = "the host asked for a SYCL kernel that has no name"
    NO_ENTRY = "a target region was never registered"
    NO_LIBRARY = "rocBLAS found no kernels for the GPU"
    NO_LT_LIBRARY = "hipBLASLt found no kernels for the GPU"
    BAD_INDEX = "rocBLAS or hipBLASLt could not read its index of kernels"
    BAD_SPIRV = "HIP could not compile SPIR-V for the GPU"
    DRIVER_START = "the driver did not start, so no image was loaded"
    ILLEGAL_INSTRUCTION = "the GPU met an instruction that it does not have"
    NO_THREADS = "a kernel was launched with no threads, as one that has lost its _kernel_environment is"
    NO_FILE = "a module's file could not be opened"
    NO_DEVICE = "the runtime sees no GPU"
    OLD_DRIVER = "the driver does not suit the runtime"
    NULL_FAULT = "a kernel used a null pointer, as one that has lost its _kernel_environment can"
    LAUNCH = "a kernel could not be created or launched"
    OFFLOAD = "an OpenMP target region could not run on the GPU"
    BAD_VALUE = "a HIP call was given an argument that is out of range"
    CRASH = "the program crashed"
    GPU = "the line only names the GPU"

    @classmethod
    def named(cls, text: str) -> Symptom:
        return cls[text.upper().replace("-", "_")]

    @property
    def is_vague(self) -> bool:
        """It follows many a failure, so it counts only in a log that has no other."""
        return self in (Symptom.LAUNCH, Symptom.OFFLOAD, Symptom.BAD_VALUE, Symptom.CRASH)

    @property
    def is_about_a_name(self) -> bool:
        return self in (Symptom.NOT_FOUND, Symptom.SIZE, Symptom.UNDEFINED)

    @property
    def can_be_any_bug(self) -> bool:
        """An ordinary bug gives it too, even in a program that has a fault."""
        return self in (Symptom.CRASH, Symptom.BAD_VALUE, Symptom.NULL_FAULT)
