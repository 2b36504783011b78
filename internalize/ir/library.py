"""The user's own libLLVM, through LLVM's C API. It is loaded only in a worker, and only from --llvm-library."""

from __future__ import annotations

import ctypes
import glob
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_void_p
from functools import cache
from typing import Any

from ..base.names import decode
from ..errors import InputError

_TARGETS = ("AMDGPU", "NVPTX", "X86", "AArch64", "PowerPC")
_LIKELY = tuple(
    f"{folder}/libLLVM.so.{{0}}*"
    for folder in ("/usr/lib/llvm-{0}/lib", "/usr/lib/*-linux-gnu", "/usr/lib*", "/opt/rocm*/llvm/lib")
)
_RETURN_STATUS, _PIC, _OBJECT_FILE = 2, 2, 1


def likely_path(release: int) -> str:
    found = (path for pattern in _LIKELY for path in sorted(glob.glob(pattern.format(release))))
    return next(found, f"PREFIX/lib/libLLVM.so.{release}.1, where PREFIX/bin has your clang")


class Library:
    def __init__(self, path: str) -> None:
        try:
            self._library = ctypes.CDLL(path, ctypes.RTLD_LOCAL)
            major = c_uint()
            self.call("GetVersion", byref(major), None, None)
        except (OSError, AttributeError) as error:
            raise InputError(path, f"it cannot be loaded as a libLLVM: {error}") from None
        self.release = major.value
        for name in (
            target + part for target in _TARGETS for part in ("TargetInfo", "Target", "TargetMC", "AsmPrinter")
        ):
            if hasattr(self._library, f"LLVMInitialize{name}"):
                self.call(f"Initialize{name}")

    def call(self, name: str, *arguments: Any, returns: Any = c_int) -> Any:
        function = getattr(self._library, f"LLVM{name}")
        function.restype = returns
        return function(*arguments)

    def make(self, name: str, *arguments: Any) -> c_void_p:
        return c_void_p(self.call(name, *arguments, returns=c_void_p))

    def checked(self, name: str, *arguments: Any, after: tuple[Any, ...] = ()) -> None:
        """For a function that reports failure through a message."""
        message = c_char_p()
        if self.call(name, *arguments, byref(message), *after):
            raise RuntimeError((message.value or b"").decode(errors="replace"))

    def set_option(self, option: str) -> None:
        self.call("ParseCommandLineOptions", 2, (c_char_p * 2)(b"internalize", option.encode()), None)

    def parse(self, ir: bytes, context: c_void_p | None = None) -> LibraryModule:
        buffer, module = (
            self.make("CreateMemoryBufferWithMemoryRangeCopy", ir, c_size_t(len(ir)), b"<string>"),
            c_void_p(),
        )
        self.checked("ParseIRInContext", context or self.make("ContextCreate"), buffer, byref(module))
        return LibraryModule(self, module)


opened = cache(Library)


class LibraryModule:
    """As much of llvmlite's module as the callers use."""

    def __init__(self, library: Library, pointer: c_void_p) -> None:
        self._llvm, self._pointer = library, pointer

    @property
    def triple(self) -> str:
        return decode(self._llvm.call("GetTarget", self._pointer, returns=c_char_p))

    @triple.setter
    def triple(self, triple: str) -> None:
        self._llvm.call("SetTarget", self._pointer, triple.encode())

    def __str__(self) -> str:
        return str(self._llvm.call("PrintModuleToString", self._pointer, returns=c_char_p).decode())

    def verify(self) -> None:
        self._llvm.checked("VerifyModule", self._pointer, _RETURN_STATUS)

    def link_in(self, other: LibraryModule) -> None:
        if self._llvm.call("LinkModules2", self._pointer, other._pointer):
            raise RuntimeError("see LLVM's message")

    def _contents(self, buffer: c_void_p) -> bytes:
        return ctypes.string_at(
            self._llvm.make("GetBufferStart", buffer), self._llvm.call("GetBufferSize", buffer, returns=c_size_t)
        )

    def as_bitcode(self) -> bytes:
        return self._contents(self._llvm.make("WriteBitcodeToMemoryBuffer", self._pointer))

    def _machine(self, processor: str, features: str, level: int) -> c_void_p | None:
        llvm, target, triple = self._llvm, c_void_p(), self.triple.encode()
        if llvm.call("GetTargetFromTriple", triple, byref(target), byref(c_char_p())):
            return None
        machine = llvm.make(
            "CreateTargetMachine", target, triple, processor.encode(), features.encode(), level, _PIC, 0
        )
        if not llvm.call("GetDataLayoutStr", self._pointer, returns=c_char_p):
            llvm.call("SetModuleDataLayout", self._pointer, llvm.make("CreateTargetDataLayout", machine))
        return machine

    def run(self, pipeline: str, processor: str, features: str) -> None:
        llvm = self._llvm
        options = llvm.make("CreatePassBuilderOptions")
        for kind in ("Loop", "SLP"):
            llvm.call(f"PassBuilderOptionsSet{kind}Vectorization", options, 1)
        if error := llvm.make(
            "RunPasses", self._pointer, pipeline.encode(), self._machine(processor, features, 2), options
        ):
            raise InputError("", decode(llvm.call("GetErrorMessage", error, returns=c_char_p)))

    def emit_object(self, processor: str, features: str, level: int) -> bytes:
        if (machine := self._machine(processor, features, level)) is None:
            raise RuntimeError(f"no back end for {self.triple}")
        buffer = c_void_p()
        self._llvm.checked(
            "TargetMachineEmitToMemoryBuffer", machine, self._pointer, _OBJECT_FILE, after=(byref(buffer),)
        )
        return self._contents(buffer)
