"""What came of each file that could be read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..containers.format import InputFile
from ..facts.exemptions import Exemption
from ..inputs.contents import Contents
from ..inputs.machines import Deployment
from ..model import NestedPath
from ..options import Options
from .images import DeviceImage


def outcomes(
    contents: Contents,
    builtins: Iterable[Contents],
    commands: Sequence[str],
    images: Sequence[DeviceImage],
    deployment: Deployment,
    options: Options,
) -> Iterator[InputFile]:
    """Of several outcomes for one file, the last one holds."""
    yield from contents.inputs
    yield from (item._replace(outcome="checked") for library in builtins if library.ir for item in library.inputs)
    yield from (InputFile(NestedPath(path), "checked", "it has link commands") for path in commands)
    yield from (InputFile(ir.place.input, "excluded", Exemption.UNUSED_LIBRARY.reason) for ir in contents.ir)
    yield from (InputFile(host.place.input, "checked") for host in contents.hosts if host.needs)
    yield from _of_images(images, deployment, options)


def _of_images(images: Sequence[DeviceImage], deployment: Deployment, options: Options) -> Iterator[InputFile]:
    selected = [image for image in images if deployment.arch_selects(image.code)]
    for file in dict.fromkeys(file for image in images for file in image.inputs):
        yield InputFile(file, "excluded", "--arch selects none of its images")
    for image in images:
        if image.product:
            reason = f"it could have gone into {image.product.host}, which is checked in its place"
            yield from (InputFile(file, "checked", reason) for file in image.inputs)
    judged = (image for image in selected if options.policy or not image.product)
    yield from (InputFile(file, "checked") for file in dict.fromkeys(f for image in judged for f in image.inputs))
