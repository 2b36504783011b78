"""`images`: lists the finished images and the IR modules in the inputs, and writes them out."""

from __future__ import annotations

import os
import re
from dataclasses import replace

from ..errors import InputError
from ..options import PathLike
from ..program.contents import DeviceIR, FinishedCode
from ..results import Image, Report
from ..textio import refuse_to_overwrite, write_atomically
from .record import in_order
from .run import Run


def images(run: Run, extract: PathLike | None = None) -> Report:
    everything: list[DeviceIR | FinishedCode] = [*run.program.contents.ir, *run.program.contents.finished]
    listed = [(code, _describe(code)) for code in everything]
    listed = [(code, image) for code, image in listed if run.options.selects(image.arch, is_ptx=image.format == "ptx")]
    if extract is not None and listed:
        paths = [os.path.join(extract, _file_name(code, image, number)) for number, (code, image) in enumerate(listed)]
        for path in paths:
            refuse_to_overwrite(path, run.files)
        try:
            os.makedirs(extract, exist_ok=True)
        except OSError as error:
            raise InputError(os.fspath(extract), f"cannot make this folder: {error.strerror}") from None
        for (code, _), path in zip(listed, paths, strict=True):
            if code.data:
                run.options.progress(f"writing {path}")
                # A link left in the folder must not send the image somewhere else.
                write_atomically(path, code.data.all(), follow_link=False)
                code.data.release()
        listed = [(code, replace(image, extracted=path)) for (code, image), path in zip(listed, paths, strict=True)]
    return run.conclude([image for _, image in listed], in_order(run.program_findings(gate=False)), needs="unused")


def _describe(code: DeviceIR | FinishedCode) -> Image:
    origin, size = str(code.place.origin), code.data.size if code.data else None
    if isinstance(code, DeviceIR):
        return Image(
            origin=origin,
            triple=code.triple,
            arch=code.arch,
            basis="simulated",
            format=code.format,
            size=size,
        )
    image = code.exports
    return Image(
        origin=origin, triple=image.triple, arch=image.arch, basis="observed", format=image.format, size=size,
        version=image.version or None,
    )  # fmt: skip


def _file_name(code: DeviceIR | FinishedCode, image: Image, number: int) -> str:
    """Made of safe characters only, since a container chooses part of it."""
    stem, target = (
        re.sub(r"[^\w+.-]", "_", text, flags=re.ASCII)[:80]
        for text in (os.path.basename(code.place.origin.file), image.target)
    )
    return f"{stem.lstrip('.-')}.{number}.{target or 'unknown'}.{code.ending}"
