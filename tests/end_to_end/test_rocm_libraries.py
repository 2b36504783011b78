"""Debian's ROCm libraries."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import tools
from tests.support.paths import expected

PROGRAMS = [(case, name) for case in ("hip-basic", "cuda-basic") for name in expected(case)["needs"]]
ROCRAND, ROCSPARSE = (Path("/usr/lib/x86_64-linux-gnu", name) for name in ("librocrand.so.1", "librocsparse.so.0"))


@tools.needs(ROCRAND, ROCSPARSE)
@pytest.mark.parametrize(("library", "images", "kernels"), [(ROCRAND, 7, 80), (ROCSPARSE, 777, 11349)])
def test_debians_rocm_libraries(cli, library, images, kernels):
    run = cli("check --strict", library)
    assert (run.code, len(run.json["images"]), len(run.needs()), run.json["notes"]) == (0, images, kernels, [])


@tools.needs(ROCRAND, tools.path_of("llvm-objdump"))
@pytest.mark.parametrize("tables", [slice(0, 1), slice(1, 2), slice(0, 2)], ids=["dynsym", "symtab", "both"])
def test_one_descriptor_taken_out_of_librocrand(cli, tables):
    shutil.copyfile(ROCRAND, "lib.so")
    subprocess.run([tools.path_of("llvm-objdump"), "--offloading", "lib.so"], check=True, capture_output=True)
    [image] = Path().glob("*gfx906*")
    kernel = next(name for name in tools.symbol_table(image, "-D") if name.endswith(".kd"))
    data = bytearray(Path("lib.so").read_bytes())
    start = data.index(image.read_bytes())
    for match in list(re.finditer(re.escape(kernel.encode() + b"\0"), image.read_bytes()))[tables]:
        data[start + match.end() - 2] = ord("x")
    Path("lib.so").write_bytes(data)
    findings = cli("check lib.so").json["findings"]
    assert [(f["rule"], f["symbol"], f["arch"]) for f in findings] == [
        ("no-descriptor", kernel[:-3], "gfx906:xnack-"),
        ("unloadable", "gfx906:xnack-", "gfx906:xnack-"),
    ]
