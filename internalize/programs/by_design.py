"""Names that a library registers, leaves out of some images on purpose, and never uses there.

libcu++ has empty function objects that only newer GPUs get, and an absent variable fails only the calls that name it.

rocPRIM instantiates `trampoline_kernel` once for each GPU that it is tuned for, and compiles only the instances that
have the image's wavefront size. Its host code never launches the others on that GPU.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache

from ..base.names import plural
from ..base.recent import Recent
from ..facts.exemptions import Exempted, Exemption
from ..inputs.outcomes import Diagnostic
from ..model import Need
from .images import CompiledImage, DeviceImage

_PREFIX = "_ZN7rocprim"
_TRAMPOLINE = re.compile(r"_ZN7rocprim\w{0,40}?6detail17trampoline_kernelI")
_GPU, _WAVEFRONT = re.compile(r"11target_archE(\d+)E"), re.compile(r"9wavefront6targetE([01])E")
_NO_GPU = "4294967295"


def without_designed_absences(images: Iterable[DeviceImage]) -> tuple[list[DeviceImage], list[Diagnostic]]:
    """The images, without their needs for what they rightly lack."""
    kept, diagnostics = list(images), list[Diagnostic]()
    variant, is_header_object = cache(_variant), cache(Exemption.HEADER_OBJECT.covers)
    suspects = Recent[tuple[set[str], set[str]]]()

    def of(image: DeviceImage) -> tuple[set[str], set[str]]:
        return suspects.get(image.needs, lambda: _suspects(image.needs))

    kinds: list[tuple[Exemption, str, Callable[[DeviceImage], set[str]]]] = [
        (Exemption.ROCPRIM_TRAMPOLINE, "rocPRIM trampoline kernel", lambda i: _trampolines(i, of(i)[0], variant)),
        (Exemption.HEADER_OBJECT, "empty header object", lambda i: set(filter(is_header_object, _absent(i, of(i)[1])))),
    ]
    for exemption, noun, find in kinds:
        absent = {image: find(image) for image in kept}
        kept = [replace(i, needs=tuple(n for n in i.needs if n.symbol not in a)) if a else i for i, a in absent.items()]
        if names := {name for names in absent.values() for name in names}:
            diagnostics += (Exempted(exemption, name) for name in names)
            diagnostics.append(
                f"some images lack {plural(len(names), noun)} by design, which the host never uses there"
            )
    return kept, diagnostics


def _suspects(needs: Sequence[Need]) -> tuple[set[str], set[str]]:
    """rocPRIM's names, and the empty variables."""
    return (
        {need.symbol for need in needs if need.symbol.startswith(_PREFIX) and need.source == "host"},
        {need.symbol for need in needs if need.size == 1},
    )


def _absent(image: DeviceImage, names: set[str]) -> set[str]:
    if not names or (isinstance(image, CompiledImage) and image.exports.is_label_only):
        return set()
    return names.difference(image.definitions(), image.other_names())


def _trampolines(image: DeviceImage, names: set[str], variant: Callable[[str], tuple[str, str] | None]) -> set[str]:
    if not names or not image.arch.startswith("gfx"):
        return set()
    processor = image.code.processor.removeprefix("gfx")
    gpu, wavefront = processor.replace("90a", "910"), "0" if re.match(r"1\d(?:\d\w|-)", processor) else "1"
    return {name for name in _absent(image, names) if _is_for_another(variant(name), gpu, wavefront)}


def _variant(name: str) -> tuple[str, str] | None:
    """The GPU that a trampoline is tuned for, and its wavefront size: 0 for 32 lanes, and 1 for 64."""
    gpus = _GPU.findall(name) if _TRAMPOLINE.match(name) else None
    return (gpus[-1], "".join(_WAVEFRONT.findall(name)[-1:])) if gpus else None


def _is_for_another(variant: tuple[str, str] | None, gpu: str, wavefront: str) -> bool:
    """A GPU with no variant of its own uses another of its wavefront size, so those must all be there."""
    return variant is not None and variant[0] != gpu and variant[1] != wavefront and variant != (_NO_GPU, "")
