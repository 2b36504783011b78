"""The reasons why a check is incomplete although every file could be read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..host.format import HostCode
from ..names import listing, plural
from ..options import Options
from ..results import Image, Problem
from .images import DeviceImage, FinishedImage

_NO_DEVICE_CODE = (
    "no device code found. Pass device bitcode or IR, a code object, cubin or PTX, or an object, "
    "archive, library or executable that embeds them"
)
_UNRECOVERED = (
    "the check is incomplete: no registration could be recovered for {}. A stripped, statically linked "
    "CUDA runtime hides them; pass the unstripped file or its objects"
)
_NOTHING_NEEDED = (
    "nothing to check: no host look-up was found. Pass the host's IR, object or executable too, "
    "or name the symbols with --need or --need-file"
)


def no_device_code(files: Sequence[str]) -> Problem:
    return Problem(listing(list(files)), _NO_DEVICE_CODE)


def nothing_selected(images: Sequence[DeviceImage], options: Options) -> Problem:
    found = ", ".join(sorted({image.target for image in images}))
    return Problem("", f"no image for --arch {', '.join(options.arch)}; the inputs have {found}")


def unregistered(host: HostCode, images: Sequence[FinishedImage]) -> Iterator[Problem]:
    """If an image has kernels and nothing seems to register them, the registration calls were not found."""
    if unknown := [image for image in images if image.exports.kernels and not image.has_host]:
        yield Problem(str(host.place.origin), _UNRECOVERED.format(plural(len(unknown), "image")))


def nothing_needed(images: Sequence[DeviceImage], results: Sequence[Image], options: Options) -> Iterator[Problem]:
    """An image that nothing was looked up in has not been checked, and must not pass as clean."""
    checked = {image.origin for image in results if any(need.source != "runtime" for need in image.needs or ())}
    # Beside checked images, a fat binary with no kernels, or a target's second image, may rightly need nothing.
    requested = options.need or options.need_file
    bare = [
        image.origin
        for image in images
        if not checked or not (image.origin in checked or image.scopes or image.has_host or requested)
    ]
    if bare:
        yield Problem(listing(bare), _NOTHING_NEEDED)
