"""What came of each file that could be read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..containers.format import InputFile
from ..facts.exemptions import Exemption
from ..inputs.contents import Contents
from ..model import NestedPath
from ..options import Options
from .images import DeviceImage


def outcomes(
    contents: Contents,
    builtins: Iterable[Contents],
    commands: Sequence[str],
    images: Sequence[DeviceImage],
    options: Options,
) -> Iterator[InputFile]:
    """Of several outcomes for one file, the last one holds."""
    yield from contents.inputs
    yield from (item._replace(outcome="checked") for library in builtins if library.ir for item in library.inputs)
    yield from (InputFile(NestedPath(path), "checked", "it has link commands") for path in commands)
    yield from (InputFile(ir.place.input, "excluded", Exemption.UNUSED_LIBRARY.reason) for ir in contents.ir)
    with_code = dict.fromkeys(file for image in images for file in image.inputs)
    yield from (InputFile(file, "excluded", "--arch selects none of its images") for file in with_code)
    yield from (InputFile(file, "checked") for image in images if options.selects(image.code) for file in image.inputs)
    yield from (
        InputFile(h.place.input, "checked") for h in contents.hosts if h.needs and h.place.input not in with_code
    )
    judged = {file for image in images if options.policy or not image.product for file in image.inputs}
    for image in images:
        if image.product:
            reason = f"it is linked into {image.product.host}, which is checked in its place"
            yield from (InputFile(file, "checked", reason) for file in image.inputs if file not in judged)
