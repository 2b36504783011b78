"""The files that the inputs name, with directories searched."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator

from ..errors import InputError
from ..options import PathLike
from .reader import Bytes, map_file

# With these endings a file that is not recognised is damaged, not foreign.
_DEVICE_ENDINGS = (".bc", ".ll", ".co", ".hsaco", ".cubin", ".ptx", ".hipfb", ".fatbin")


def open_inputs(paths: Iterable[PathLike], is_recognised: Callable[[Bytes], bool]) -> Iterator[Bytes | InputError]:
    """Each file once, however often it is named or linked to."""
    seen: set[object] = set()
    for path in [os.fspath(path) for path in paths]:
        searched = os.path.isdir(path)
        found = False
        for name in _walk(path) if searched else (path,):
            try:
                if isinstance(name, InputError):
                    raise name
                data = map_file(name) if (key := _identity(name)) not in seen else None
                if data is None:
                    found = True
                elif not searched or name.endswith(_DEVICE_ENDINGS) or is_recognised(data):
                    found = True
                    seen.add(key)
                    yield data
            except InputError as error:
                yield error
        if searched and not found:
            yield InputError(path, "this directory holds no IR, object, archive or fat binary")


def _identity(path: str) -> object:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return path
    return status.st_dev, status.st_ino


def _walk(top: str) -> Iterator[str | InputError]:
    errors: list[OSError] = []
    for folder, folders, files in os.walk(top, onerror=errors.append):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (os.path.join(folder, name) for name in sorted(files))
        yield from filter(os.path.isfile, paths)
    yield from (InputError(error.filename, f"cannot search it: {error.strerror}") for error in errors)
