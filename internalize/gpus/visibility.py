"""The variables that hide or rename GPUs, as each runtime reads them.

The AMD rules are those of libhsakmt's topology.c, ROCr's amd_filter_device.cpp and clr's rocdevice.cpp. The tests
compare them with the real runtimes.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from .processors import amd_gpu
from .runtimes import Release, RuntimeFeature
from .targets import Gpu

VARIABLES = (
    r"HSA_OVERRIDE_GFX_VERSION(?:_\d+)?|HSA_XNACK|(?:ROCR|HIP|CUDA)_VISIBLE_DEVICES|HIP_FORCE_SPIRV_CODEOBJECT"
    r"|CUDA_(?:FORCE|DISABLE)_PTX_JIT|CUDA_DEVICE_ORDER"
)
OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
Variables = Mapping[str, str]


class Device(NamedTuple):
    """A GPU as a tool lists it."""

    gpu: Gpu
    uuid: str = ""
    node: int | None = None
    """Its KFD node."""
    number: int = 0
    """What the variable that can hide it calls it."""
    override: str = ""
    """The variable that makes it pass for a processor with another instruction set."""
    real: str = ""
    """Its own processor, in that case."""


class View(NamedTuple):
    """The GPUs that one runtime sees, in its order."""

    devices: Sequence[Device]
    culprit: str = ""
    """If there are none, the variable that is to blame."""
    is_certain: bool = True
    """False if only some of these are visible, and nothing shows which."""


def through_rocr(listed: Sequence[Device], variables: Variables, rocm: Release | None) -> View:
    devices = []
    for position, device in enumerate(listed):
        for_node = f"{OVERRIDE}_{position + 1 if device.node is None else device.node}"  # Node 0 is usually the CPU.
        is_read = for_node in variables and not RuntimeFeature("rocm", "node-override").is_missing_from(rocm)
        name = for_node if is_read else OVERRIDE
        version = re.fullmatch(r"\s*\+?(\d{1,4})\.\s*(\d{1,4})\.\s*(\d{1,4})", variables.get(name, ""))
        if name in variables and not version:
            return View([], name)
        device = _overridden(device, name, amd_gpu(*map(int, version.groups()))) if version else device
        if not version or _is_known(device.gpu):
            devices.append(device._replace(gpu=_in_its_modes(device.gpu, variables)))
    if listed and not devices:
        return View([], OVERRIDE)
    return _chosen(devices, variables, "ROCR_VISIBLE_DEVICES", _for_rocr)


def through_hip(rocr: View, variables: Variables, rocm: Release | None) -> View:
    name = "HIP_VISIBLE_DEVICES" if "HIP_VISIBLE_DEVICES" in variables else "CUDA_VISIBLE_DEVICES"
    knows_uuids = not RuntimeFeature("rocm", "hip-uuid").is_missing_from(rocm)
    view = _chosen(rocr.devices, variables, name, partial(_for_hip, knows_uuids=knows_uuids)) if rocr.devices else rocr
    is_forced = re.fullmatch(r"true|0*[1-9]\d*", variables.get("HIP_FORCE_SPIRV_CODEOBJECT", ""))
    if is_forced and not RuntimeFeature("rocm", "hip-force-spirv").is_missing_from(rocm):
        view = view._replace(devices=[d._replace(gpu=d.gpu._replace(takes="portable code")) for d in view.devices])
    return view._replace(is_certain=view.is_certain and rocr.is_certain)


def through_cuda(listed: Sequence[Device], variables: Variables) -> View:
    """nvidia-smi lists GPUs by PCI bus. CUDA numbers them fastest first, unless CUDA_DEVICE_ORDER says otherwise."""
    if variables.get("CUDA_FORCE_PTX_JIT") == "1":
        listed = [device._replace(gpu=device.gpu._replace(takes="portable code")) for device in listed]
    elif variables.get("CUDA_DISABLE_PTX_JIT") == "1":
        listed = [device._replace(gpu=device.gpu._replace(takes="machine code")) for device in listed]
    view = _chosen(listed, variables, "CUDA_VISIBLE_DEVICES", _for_cuda)
    is_by_number = re.search(r"(?:^|,)\s*\d", variables.get("CUDA_VISIBLE_DEVICES", ""))
    is_in_order = variables.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID" or len({device.gpu for device in listed}) < 2
    if is_by_number and not is_in_order and 0 < len(view.devices) < len(listed):
        return View(_numbered(listed), is_certain=False)
    return view


def _is_known(gpu: Gpu) -> bool:
    return RuntimeFeature("rocm", "gpu", gpu.processor).is_listed


def _overridden(device: Device, variable: str, processor: str) -> Device:
    real, given = device.gpu.facts, Gpu(processor).facts
    is_alike = real.name == given.name or set(real.also) & set(given.also) or real.name[:4] == given.name[:4] == "gfx8"
    device = device._replace(gpu=device.gpu._replace(processor=processor))
    return device if is_alike or not real.vendor else device._replace(override=variable, real=real.name)


def _in_its_modes(gpu: Gpu, variables: Variables) -> Gpu:
    xnack = {"1": "+", "0": "-"}.get(variables.get("HSA_XNACK", "")) or gpu.mode("xnack") or "-"
    modes = {"sramecc": gpu.mode("sramecc"), "xnack": xnack}
    return Gpu(gpu.processor, tuple(name + mode for name, mode in modes.items() if mode and name in gpu.facts.traits))


def _numbered(devices: Sequence[Device]) -> list[Device]:
    return [device._replace(number=at) for at, device in enumerate(devices)]


def _chosen(
    listed: Sequence[Device], variables: Variables, name: str, read: Callable[[list[str], list[Device]], list[Device]]
) -> View:
    devices = _numbered(listed)
    if name not in variables or not devices:
        return View(devices)
    words = variables[name].split(",")
    kinds = {word.strip().upper()[:4] for word in words} & {"GPU-", "MIG-"}
    if not all(any(device.uuid.startswith(kind) for device in devices) for kind in kinds):
        return View(devices, is_certain=len({device.gpu for device in devices}) == 1)  # The listing has no such ids.
    visible = read(words, devices)
    return View(visible, "" if visible else name)


def _until_unknown(entries: Iterable[Sequence[Device]]) -> list[Device]:
    """Each entry is the GPUs that it could mean. The list ends at one that is not exactly one new GPU."""
    visible: dict[Device, None] = {}
    for found in entries:
        if len(found) != 1 or found[0] in visible:
            break
        visible[found[0]] = None
    return list(visible)


def _for_rocr(words: list[str], devices: list[Device]) -> list[Device]:
    def meant(word: str) -> Sequence[Device]:
        if word.startswith("GPU-"):
            return [device for device in devices if device.uuid.upper().startswith(word)]
        number = re.fullmatch(r"\+?(?:0X([0-9A-F]{1,8})|(0[0-7]{0,9})|([1-9]\d{0,8}))", word)  # As strtol reads it.
        at = (
            next(int(text, base) for text, base in zip(number.groups(), (16, 8, 10), strict=True) if text)
            if number
            else -1
        )
        return devices[at : at + 1] if at >= 0 else []

    entries = [word.strip().upper() for word in words]
    # One empty entry between two commas spoils the whole list.
    return [] if "" in words[:-1][: len(devices) - 1] else _until_unknown(map(meant, entries))


def _for_hip(words: list[str], devices: list[Device], knows_uuids: bool) -> list[Device]:
    visible: dict[Device, None] = {}
    by_number = {str(device.number): device for device in devices}
    for word in words:
        by_uuid = (device for device in devices if word in device.uuid) if knows_uuids and "GPU-" in word else ()
        if not (found := next(iter(by_uuid), by_number.get(word))):
            break
        visible[found] = None
    return list(visible)


def _for_cuda(words: list[str], devices: list[Device]) -> list[Device]:
    by_number = {str(device.number): [device] for device in devices}

    def meant(word: str) -> Sequence[Device]:
        return [d for d in devices if d.uuid.startswith(word)] if word[:4] == "GPU-" else by_number.get(word, ())

    return _until_unknown(meant(word.strip()) for word in words)
