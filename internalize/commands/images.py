"""`images`: lists the finished images and the IR modules in the inputs, and writes them out."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from ..base.fork_lock import turn
from ..base.textio import PathLike, refuse_to_overwrite, write_atomically
from ..errors import InputError
from ..inputs.contents import CompiledCode, DeviceIR
from ..options import Options
from ..results import Image, Report
from .analysis import Analysis
from .command import DEFAULTS, INPUTS, Argument, Command


@turn()
def images(inputs: Sequence[PathLike], options: Options = DEFAULTS, *, extract: PathLike | None = None) -> Report:
    """Lists the device images, and writes them into the folder `extract`."""
    analysis = Analysis.of(COMMAND, inputs, options, keep_data=True)
    everything: list[DeviceIR | CompiledCode] = [*analysis.build.contents.ir, *analysis.build.contents.compiled]
    listed = [(code, _describe(code)) for code in everything]
    listed = [(code, image) for code, image in listed if analysis.deployment.arch_selects(image.code)]
    if extract is not None and listed:
        paths = [os.path.join(extract, _file_name(code, image, number)) for number, (code, image) in enumerate(listed)]
        for path in paths:
            refuse_to_overwrite(path, analysis.report.files)
        try:
            os.makedirs(extract, exist_ok=True)
        except OSError as error:
            raise InputError(os.fspath(extract), f"cannot make this folder: {error.strerror}") from None
        for (code, _), path in zip(listed, paths, strict=True):
            if code.data:
                options.progress(f"writing {path}")
                # A link left in the folder must not send the image somewhere else.
                write_atomically(path, code.data.all(), follow_link=False)
                code.data.release()
        listed = [(code, replace(image, extracted=path)) for (code, image), path in zip(listed, paths, strict=True)]
    analysis.report.images += (image for _, image in listed)
    analysis.require_gpus()
    return analysis.report.build()


def _describe(code: DeviceIR | CompiledCode) -> Image:
    origin, size = str(code.place.origin), code.data.size if code.data else None
    if isinstance(code, DeviceIR):
        return Image(
            origin=origin, triple=code.triple, arch=code.arch, basis="simulated", format=code.format, size=size
        )
    image = code.exports
    return Image(
        origin=origin, triple=image.triple, arch=image.arch, basis="observed", format=image.format, size=size,
        version=image.version or None,
    )  # fmt: skip


def _file_name(code: DeviceIR | CompiledCode, image: Image, number: int) -> str:
    """Made of safe characters only, since a container chooses part of it."""
    stem, target = (
        re.sub(r"[^\w+.-]", "_", text, flags=re.ASCII)[:80]
        for text in (os.path.basename(code.place.origin.file), image.target)
    )
    return f"{stem.lstrip('.-')}.{number}.{target or 'unknown'}.{code.ending}"


COMMAND = Command(
    "images", lambda given, options: images(given.inputs, options, extract=given.extract),
    ("libfoo.so", "./app --arch gfx90a --extract out"),
    (
        Argument("inputs", is_read=True, **{**INPUTS.details, "nargs": "+"}),
        Argument("--extract", metavar="DIR", help="write each image into this folder"),
    ),
    uses=("read",), view="images",
)  # fmt: skip
