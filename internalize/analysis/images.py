"""`images`: lists the device images in the inputs, and writes them out."""

from __future__ import annotations

import os
import re
from dataclasses import replace

from ..errors import InputError
from ..options import PathLike
from ..results import Image, Report
from ..textio import refuse_to_overwrite, write_atomically
from .inputs import DeviceIR, FinishedCode
from .project import Project

_ENDINGS = {"bitcode": "bc", "ir": "ll", "code-object": "co", "cubin": "cubin", "ptx": "ptx", "elf": "so"}


def images(project: Project, extract: PathLike | None = None) -> Report:
    everything: list[DeviceIR | FinishedCode] = [*project.inputs.ir, *project.inputs.finished]
    listed = [(code, _describe(code)) for code in everything]
    listed = [
        (code, image) for code, image in listed if project.options.selects(image.arch, is_ptx=image.format == "ptx")
    ]
    if extract is not None and listed:
        paths = [os.path.join(extract, _file_name(code, image, number)) for number, (code, image) in enumerate(listed)]
        for path in paths:
            refuse_to_overwrite(path, project.files)
        try:
            os.makedirs(extract, exist_ok=True)
        except OSError as error:
            raise InputError(os.fspath(extract), f"cannot make this folder: {error.strerror}") from None
        for (code, _), path in zip(listed, paths, strict=True):
            if code.data:
                project.options.progress(f"writing {path}")
                # A link left in the folder must not send the image somewhere else.
                write_atomically(path, code.data.all(), follow_link=False)
                code.data.release()
        listed = [(code, replace(image, extracted=path)) for (code, image), path in zip(listed, paths, strict=True)]
    return project.report("images", (image for _, image in listed), project.missing_archs)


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
    image = code.image
    return Image(origin=origin, triple=image.triple, arch=image.arch, basis="observed", format=image.format, size=size)


def _file_name(code: DeviceIR | FinishedCode, image: Image, number: int) -> str:
    """Made of safe characters only, since a container chooses part of it."""
    stem, target = (
        re.sub(r"[^\w+.-]", "_", text, flags=re.ASCII)[:80]
        for text in (os.path.basename(code.place.origin.file), image.target)
    )
    ending = (
        "o"
        if isinstance(code, FinishedCode) and image.format == "elf" and code.image.relocatable
        else _ENDINGS[image.format]
    )
    return f"{stem.lstrip('.-')}.{number}.{target or 'unknown'}.{ending}"
