"""The GPUs of this machine, from KFD's topology and NVIDIA's driver. Neither needs a vendor's tools."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from .listings import MachineListing
from .machine import unknown_product
from .processors import amd_gpu
from .runtimes import Release
from .targets import Gpu
from .visibility import VARIABLES, Device

TOPOLOGY = "/sys/devices/virtual/kfd/kfd/topology"
CUDA_DRIVER, KFD = "libcuda.so.1", "/dev/kfd"
_NO_DEVICE, _STUB = 100, 34
_SRAM_ECC, _REVISION = 1 << 26, 0xF << 22
_MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*


def variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if re.fullmatch(VARIABLES, name)}


def here() -> MachineListing:
    """Call it in a worker, since a process that has started CUDA cannot safely fork."""
    settings = variables()
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # It is applied later, as for any other listing.
    nvidia, releases, failure = _nvidia()
    amd = list(_amd())
    if amd and os.path.exists(KFD) and not os.access(KFD, os.R_OK | os.W_OK):
        amd, failure = [], f"AMD's driver did not start: this user may not open {KFD}, and has to join its group"
    # The driver has listed NVIDIA's GPUs in the order that the job numbers them.
    settings |= {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"} if nvidia else {}
    return MachineListing([*amd, *nvidia], [*_rocm(), *releases], settings, failure)


def _amd() -> Iterator[Device]:
    nodes = (os.path.basename(path) for path in glob.glob(f"{glob.escape(TOPOLOGY)}/nodes/*"))
    for node in sorted(int(name) for name in nodes if name.isdecimal()):
        try:
            text = Path(TOPOLOGY, f"nodes/{node}/properties").read_text()
        except OSError:
            continue  # A GPU that this container was not given.
        values = {key: int(value) for key, value in re.findall(r"(?m)^(\w+) (\d+)$", text)}
        version, capability = values.get("gfx_target_version", 0), values.get("capability", 0)
        if values.get("simd_count"):
            name = amd_gpu(version // 10000, version // 100 % 100, version % 100) if version else ""
            name += "-strict" if name == "gfx1250" and not capability & _REVISION else ""
            gpu = Gpu(name, ("sramecc+" if capability & _SRAM_ECC else "sramecc-",))
            yield Device(
                gpu if name else unknown_product("amd", f"KFD node {node}"),
                f"GPU-{values.get('unique_id', 0):016x}",
                node,
            )


def _rocm() -> Iterator[Release]:
    """Only if ROCM_PATH names it: a cluster has many releases, and /opt/rocm need not be the one in use."""
    with contextlib.suppress(OSError, KeyError):
        if version := re.match(r"\d+\.\d+", Path(os.environ["ROCM_PATH"], ".info/version").read_text()):
            yield Release.of(f"rocm-{version[0]}")


def _nvidia() -> tuple[list[Device], list[Release], str]:
    """The GPUs and the release, or why the driver did not start."""
    try:
        driver = ctypes.CDLL(CUDA_DRIVER)
    except OSError:
        return [], [], ""
    if (error := driver.cuInit(0)) in (_NO_DEVICE, _STUB):
        return [], [], ""
    if error:
        return (
            [],
            [],
            f"NVIDIA's driver did not start: cuInit gave error {error}. Its libraries may not match the kernel's",
        )

    def ask(function: str, *arguments: int) -> int:
        value = ctypes.c_int()
        getattr(driver, function)(ctypes.byref(value), *arguments)
        return value.value

    handles = [ask("cuDeviceGet", at) for at in range(ask("cuDeviceGetCount"))]
    names = (f"sm_{ask('cuDeviceGetAttribute', _MAJOR, h)}{ask('cuDeviceGetAttribute', _MINOR, h)}" for h in handles)
    version = ask("cuDriverGetVersion")
    return [Device(Gpu(name)) for name in names], [Release("cuda", (version // 1000, version % 1000 // 10))], ""
