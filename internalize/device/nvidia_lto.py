"""NVIDIA's LTO IR. Its format is closed, so NVIDIA's own nvJitLink links it to PTX, which needs no GPU."""

from __future__ import annotations

import ctypes
from functools import partial

from ..containers.format import ContainerContext
from ..containers.offload import fatbin
from ..containers.reader import Bytes
from ..errors import InputError
from ..gpus.processors import PROCESSORS
from ..options import Limits
from . import ptx
from .exports import Exports
from .format import DeviceFormat

_MAGIC = b"\xed\x43\x4e\x7f"
_ANY_INPUT = 10  # NVJITLINK_INPUT_ANY
OPTIMIZE_UNUSED_VARIABLES = "-optimize-unused-variables"


def library_path() -> str | None:
    """Only that of the wheel that is installed beside this tool."""
    from importlib import metadata

    wheels = (
        each for name in ("nvidia-nvjitlink", "nvidia-nvjitlink-cu12") for each in metadata.distributions(name=name)
    )
    files = (file for wheel in wheels for file in wheel.files or () if file.name.startswith("libnvJitLink.so"))
    return next((str(file.locate()) for file in files), None)


class _LtoFormat(DeviceFormat):
    def read_at(self, data: Bytes, place: ContainerContext) -> Exports:
        from ..base.worker import isolated

        if not (library := library_path()):
            raise data.error("it is NVIDIA's LTO IR, and reading that takes `pip install 'internalize[nvidia]'`")
        return isolated(str(data.origin), partial(_exports, library, data, place.arch), Limits(), "nvJitLink stopped")


def _exports(path: str, data: Bytes, arch: str) -> Exports:
    library, ir = ctypes.CDLL(path), data.all()
    ir = fatbin.with_header(ir.removeprefix(fatbin.LTO_ENTRY)) if ir.startswith(fatbin.LTO_ENTRY) else ir
    failure = f"it does not know {arch or 'its GPU'}, and may be of another CUDA release"
    # A bare file does not say what it was built for. That is the oldest GPU for which it links.
    for target in [arch] if arch else [row.name for row in PROCESSORS.values() if row.vendor == "nvidia"]:
        try:
            plain, optimized = (
                _link(library, ir, f"-arch={target}", *more) for more in ((), (OPTIMIZE_UNUSED_VARIABLES,))
            )
        except ValueError as error:
            failure = str(error) or failure
            continue
        exports, left = (ptx.read(Bytes(text, data.origin)) for text in (plain, optimized))
        exports.format, exports.version, exports.relocatable, exports.own_arch = "lto", "", True, exports.arch
        exports.unused_variables = {*exports.variables, *exports.local} - {*left.names(), *left.local}
        return exports
    raise InputError(data.origin, f"nvJitLink cannot link this LTO IR: {failure}")


def _link(library: ctypes.CDLL, ir: bytes, *options: str) -> bytes:
    handle, words = ctypes.c_void_p(), [word.encode() for word in ("-lto", "-ptx", *options)]

    def output(name: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(library, f"nvJitLinkGet{name}Size")(handle, ctypes.byref(size))
        getattr(library, f"nvJitLinkGet{name}")(handle, text := ctypes.create_string_buffer(size.value + 1))
        return text.value

    if library.nvJitLinkCreate(ctypes.byref(handle), len(words), (ctypes.c_char_p * len(words))(*words)):
        raise ValueError
    has_failed = library.nvJitLinkAddData(handle, _ANY_INPUT, ir, ctypes.c_size_t(len(ir)), b"the input")
    if has_failed or library.nvJitLinkComplete(handle):
        raise ValueError(output("ErrorLog").decode(errors="replace").partition("\n")[0])
    return output("LinkedPtx")


DEVICE = _LtoFormat(lambda data, _: data.starts_with((_MAGIC, fatbin.LTO_ENTRY)), ptx.read, "ltoir")
