"""The messages that runtimes print when a look-up or a load fails, and what each says."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from ..model import Language

Kind = Literal["kernel", "variable", "any", "reference"]
Sign = Literal["", "no-image", "bad-image", "not-loaded", "new-ptx", "size-mismatch", "null-fault", "bad-symbol"]
"""What kind of failure a message reports, where it says more than that a name was not found."""

_SIGNS: dict[Sign, str] = {
    "size-mismatch": r"size mismatch|bytes in the ELF image but",
    "new-ptx": r"compiled with an unsupported toolchain|UNSUPPORTED_PTX_VERSION|cudaErrorUnsupportedPtxVersion"
    r"|Unsupported \.version",
    "no-image": r"NoBinaryForGpu|NO_BINARY_FOR_GPU|no kernel image|NoKernelImage|No compatible code objects found"
    r"|Cannot find CO in the bundle|No images found compatible|- \[Not Found\]",
    "bad-image": r"INVALID_CODE_OBJECT|unsupported code object version|invalid kernel file|kernel image is invalid"
    r"|hipErrorInvalid(?:Image|KernelFile)|CUDA_ERROR_INVALID_(?:IMAGE|PTX)|cudaErrorInvalid(?:Ptx|KernelImage)",
    "not-loaded": r"hipErrorSharedObject\w+|shared object initialization failed|HSA_STATUS_ERROR_VARIABLE_UNDEFINED",
    "null-fault": r"Memory access fault by GPU.{0,200}? address \(nil\)",
    "bad-symbol": r"invalid device symbol|(?:hip|cuda)ErrorInvalidSymbol",
}
_SIGN_PATTERNS = {sign: re.compile(pattern) for sign, pattern in _SIGNS.items()}

# Every repeat is bounded by a character that the message's own start has, so that a long line takes linear time.
_NAME = r"""([^\s'"]*)"""
NAMED: list[tuple[re.Pattern[str], Kind]] = [
    (re.compile(rf"Failed to load symbol\b:? *{_NAME}"), "variable"),
    (re.compile(rf"Failed to load kernel\b:? *{_NAME}"), "kernel"),
    (re.compile(r"[Ff]ailed to load (__omp_offloading_[\w.$]+)"), "variable"),
    (re.compile(r"hsa_executable_get_symbol_by_name\(([^\s()]++)\): *HSA_STATUS_ERROR"), "any"),
    (re.compile(r"[Ee]rror in cuModuleGetGlobal for '([^']+)'"), "variable"),
    (re.compile(r"[Ee]rror in cuModuleGetFunction\('([^']+)'\)"), "kernel"),
    (re.compile(r"[Ff]ailed (?:to find global symbol|to load global|because global symbol) '([^']+)'"), "any"),
    (re.compile(r"Loading global '([^']+)' \(?Failed"), "variable"),
    (re.compile(r"Loading '([^']+)' \(?Failed"), "kernel"),
    (re.compile(r"""(?:not found|NOT_FOUND)\W{0,4} when loading ['"`]?([\w$]+)"""), "any"),
    (re.compile(rf"Cannot find (?:Symbol with name|the function): *{_NAME}"), "kernel"),
    (re.compile(rf"Cannot (?:create Global ?Var [Oo]bj for symbol|find (?:the|global) Var): *{_NAME}"), "variable"),
    (re.compile(r"Cannot Get Symbol ?: *([^\s,]*)"), "any"),
    (re.compile(r'LoaderError: symbol "([^"]+)" is undefined'), "reference"),
    (re.compile(r"undefined (?:hidden |protected )?symbol: *(.*)"), "reference"),
    (re.compile(r"(?:Undefined reference to|Unresolved extern function) '([^']+)'"), "reference"),
    (re.compile(r"No kernel named (\S+) was found"), "kernel"),
]
NAMELESS = re.compile(
    "|".join(_SIGNS.values()) + r"|named symbol not found|invalid device function|CUDA_ERROR_NOT_FOUND"
    r"|(?:hip|cuda)Error(?:NotFound|SymbolNotFound|InvalidDeviceFunction)|HSA_STATUS_ERROR_INVALID_SYMBOL_NAME"
    r"|INVALID_KERNEL_NAME|Failed to write symbol for USM table|does not have a matching target pointer"
    r"|Cannot find Symbol|Cannot create GlobalVar|Failed to load (?:symbol|kernel)\b"  # The name was cut off.
)
KEYWORDS = (
    "ailed", "Cannot ", "ndefined", "o kernel ", "not found", "Not Found", "hipError", "cudaError", "_ERROR_",
    "rror in cu", "nvalid", "INVALID_", "compatible", "nsupported", "Unresolved", "access fault", "target pointer",
)  # fmt: skip
"""Every message holds one of these. A substring search is far faster than the patterns above."""

_TARGET = r"(gfx[0-9a-f]{3,4}(?::(?:xnack|sramecc)[-+])*)"
_GPU = re.compile(rf"(?:found for|for ISA): *(?:amdgcn-amd-amdhsa--)?{_TARGET}|amdhsa--{_TARGET} - \[Not Found")
_FILE = re.compile(r"""in the bundle (\S{1,1024}) for|oduleLoad\([^"()]{0,80}"([^"]{1,1024})\"""")
_SIZES = re.compile(r"mismatch \((\d{1,20}) != (\d{1,20})\)|has (\d{1,20}) bytes in the ELF image but (\d{1,20})")
_RUNTIMES: dict[Language, re.Pattern[str]] = {
    "openmp": re.compile(r"omptarget|PluginInterface|size mismatch|in the ELF image"),
    "hip": re.compile(r"\bhip[A-Z_]|\bHIP\b|rockernel"),
}


@dataclass
class Failure:
    name: str | None
    kind: Kind
    line: int
    text: str
    sign: Sign = ""
    gpu: str = ""
    """The target id of the GPU that the program ran on."""
    file: str = ""
    sizes: tuple[int, ...] = ()
    """The variable's size on the device and on the host."""
    runtime: Language = ""
    repeats: int = 1

    def repeat(self, other: Failure) -> None:
        """Several layers of a runtime report one failure, and each knows another part of it."""
        self.repeats += 1
        self.sign, self.sizes = self.sign or other.sign, self.sizes or other.sizes
        self.runtime = self.runtime or other.runtime


def failure(number: int, line: str) -> Failure:
    """All that a line says, but for the name."""

    def groups(pattern: re.Pattern[str]) -> list[str]:
        return list(filter(None, match.groups())) if (match := pattern.search(line)) else []

    signs = [sign for sign, pattern in _SIGN_PATTERNS.items() if pattern.search(line)]
    runtimes = [runtime for runtime, pattern in _RUNTIMES.items() if pattern.search(line)]
    return Failure(
        None, "any", number, line[:500], signs[0] if signs else "", "".join(groups(_GPU)), "".join(groups(_FILE)),
        tuple(map(int, groups(_SIZES))), runtimes[0] if runtimes else "",
    )  # fmt: skip
