"""Windows libraries and objects."""

import shutil
import struct
from pathlib import Path

import pytest

from tests.support import cases, samples, tools
from tests.support.paths import FIXTURES, expected

WINDOWS = FIXTURES / "windows"
NEEDS = expected("windows")["needs"]


@pytest.mark.parametrize("name", ["hip.dll", "hip-O0.dll", "hip.obj", "cuda.dll", "cuda.obj", "static.lib"])
def test_every_registration_is_read(cli, name):
    run = cli("check --strict", WINDOWS / name)
    assert (run.code, run.needs()) == (0, set(NEEDS[Path(name).stem.replace("static", "hip")]))


@pytest.mark.parametrize("name", ["cuda.dll", "cuda.obj"])
def test_a_renamed_kernel_is_caught(cli, name):
    Path(name).write_bytes(samples.renamed_after((WINDOWS / name).read_bytes(), b"\x7fELF", "_Z4stepPi"))
    run = cli("check", name)
    assert (run.code, run.lost) == (1, {"_Z4stepPi"})


def test_an_import_library_has_no_device_code(cli):
    shutil.copytree(WINDOWS, "sdk")
    outcomes = {item["path"]: item["outcome"] for item in cli("check sdk").json["inputs"]}
    assert outcomes["sdk/amdhip64.lib"] == "no-device-code"
    assert "unchecked" not in outcomes.values()


def test_another_processor_is_not_passed(cli):
    data = bytearray((WINDOWS / "hip.dll").read_bytes())
    struct.pack_into("<H", data, struct.unpack_from("<I", data, 60)[0] + 4, 0xAA64)
    Path("arm.dll").write_bytes(data)
    run = cli("check arm.dll")
    assert (run.code, "only x86-64 is read" in run.err) == (3, True)


CLANG = "clang --target=x86_64-pc-windows-msvc -nogpulib -nogpuinc -w -O2 -x hip --offload-arch=gfx90a -cuid=main -c"
LINK = "lld-link /dll /noentry /force:unresolved /out:a.dll"
BUILDS = {
    "delay-loaded": f"{CLANG} $SOURCE -o a.obj && {LINK} a.obj $RUNTIME /delayload:amdhip64.dll",
    "function sections": f"{CLANG} -ffunction-sections $SOURCE -o a.obj && {LINK} a.obj $RUNTIME /opt:ref,icf",
    "a frame that needs __chkstk": f"{CLANG} -O0 -mstack-probe-size=16 $SOURCE -o a.obj && {LINK} a.obj $RUNTIME",
    "a runtime with no names": f"""
        for f in FatBinary Function Var ManagedVar; do echo "int __hipRegister$f(int *p) {{ return *p += $((n=n+1)); }}"
        done > runtime.c
        clang --target=x86_64-pc-windows-msvc -O2 -c runtime.c -o runtime.obj
        {CLANG} -mstack-probe-size=16 $SOURCE -o a.obj && {LINK} a.obj runtime.obj
    """,
}


@tools.needs_llvm()
@pytest.mark.parametrize("script", BUILDS.values(), ids=BUILDS)
def test_other_ways_to_link(cli, script):
    cases.sh(f"n=0 SOURCE=$FIXTURES/hip-basic/main.hip RUNTIME=$FIXTURES/windows/amdhip64.lib\n{script}")
    for file in ("a.dll", "a.obj"):
        run = cli("check --strict", file)
        assert (run.code, run.needs()) == (0, set(NEEDS["hip"]))


@tools.needs_llvm()
def test_an_object_with_more_than_65279_sections(cli):
    sections = "".join(f'.section .rdata${n},"dr"\n.byte 1\n' for n in range(65300))
    Path("many.h").write_text(f'#ifndef __HIP_DEVICE_COMPILE__\nasm(R"({sections})");\n#endif\n')
    cases.sh(f"{CLANG} -include many.h $FIXTURES/hip-basic/main.hip -o big.obj")
    assert Path("big.obj").read_bytes().startswith(b"\0\0\xff\xff")
    assert cli("check big.obj").needs() == set(NEEDS["hip"])
