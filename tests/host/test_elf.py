"""Executables, libraries and objects: host needs from machine code, and finished device code."""

import random
import re
from pathlib import Path

import pytest

from tests.support import layouts, tools
from tests.support.paths import FIXTURES, GRID, GRID_LOST, GRID_NEEDS, HIP, expected

PROGRAMS = [(case, name) for case in ("hip-basic", "cuda-basic") for name in expected(case)["needs"]]
APP_NEEDS = set(expected("hip-basic")["needs"]["app"])
ROCRAND, ROCSPARSE = (Path("/usr/lib/x86_64-linux-gnu", name) for name in ("librocrand.so.1", "librocsparse.so.0"))
HIP_FLAGS = ["-x", "hip", *tools.BARE, "--offload-arch=gfx90a"]


@pytest.mark.parametrize(("case", "name"), PROGRAMS)
def test_the_names_found_are_those_that_the_program_registers(cli, case, name):
    run = cli.cd(case)("check", name)
    assert run.needs("host") == set(expected(case)["needs"][name])
    assert run.code == (name == "broken")
    assert not run.json["notes"]


def test_a_loss_on_one_target_only(cli):
    run = cli.cd("hip-basic")("check broken")
    lost = expected("hip-basic")["lost"]["broken.gfx1100"]
    assert [(f["symbol"], f["arch"]) for f in run.json["findings"]] == [(name, "gfx1100") for name in lost]
    assert cli("check broken --arch gfx90a").code == 0


@pytest.mark.parametrize("name", ["app-normal", "app-flag", "app-flag-stripped"])
def test_openmp_executables(cli, name):
    run = cli("check", GRID / name)
    assert (run.needs("host"), run.lost) == (GRID_NEEDS, set() if "normal" in name else GRID_LOST)
    assert (run.json["images"][0]["basis"], run.json["images"][0]["policy"]) == ("observed", None)


@pytest.mark.parametrize(("name", "lost"), expected("openmp-host-run")["lost"].items())
def test_offload_to_the_host_processor(cli, name, lost):
    assert cli.cd("openmp-host-run")("check", name).lost == set(lost)


@pytest.mark.parametrize("version", [19, 22])
def test_an_object_predicts_its_link(cli, version):
    run = cli("check --policy amdgpu-lto", GRID / f"grid.{version}.o", FIXTURES / f"common/devrt.{version}.full.bc")
    assert (run.needs("host"), run.lost) == (GRID_NEEDS, GRID_LOST)


@pytest.mark.parametrize("build", ["19.old", "19.new", "22.old", "22.new"])
def test_relocatable_objects_with_their_archive(cli, build):
    run = cli.cd("hip-basic")(f"check rdc-main.{build}.o rdc-second.{build}.o librdc.{build}.a")
    assert (run.code, run.json["findings"]) == (0, [])
    assert run.needs() == set(expected("hip-basic")["needs"][f"rdc-app.{build}"])
    assert [image["arch"] for image in run.json["images"]] == ["gfx1100", "gfx90a"]


@pytest.mark.parametrize("name", ["main.22.old.o", "main.22.new.z.o", "main.aarch64.o", "libmain.aarch64.so"])
def test_objects_and_aarch64(cli, name):
    run = cli("check", HIP / name)
    assert (run.code, run.needs("host")) == (0, APP_NEEDS)


def test_each_registration_is_paired_with_its_own_bundle(cli):
    # Both units have a static_host. Only the second unit's images lose theirs.
    data = (HIP / "libtwo.22.so").read_bytes()
    second = data.rindex(b"__CLANG_OFFLOAD_BUNDLE__")
    end = data.index(b"FPIH\1\0\0\0")
    hits = [m.start() for m in re.finditer(b"_ZL11static_host", data) if second < m.start() < end]
    patched = bytearray(data)
    for at in hits:
        patched[at + 5] = ord("S")
    Path("lib.so").write_bytes(patched)
    findings = cli("check lib.so").json["findings"]
    assert [(f["symbol"], "#2" in f["origin"]) for f in findings] == [("_ZL11static_host", True)] * 2


HOST_BUILDS = {
    "O0": ("-O0 -fPIC", "-shared"),
    "Os, sections": ("-Os -fPIC -ffunction-sections -fdata-sections", "-shared -fuse-ld=lld -Wl,--gc-sections"),
    "not PIE": ("-O2 -fno-pic", "-no-pie"),
    "not PIE, O0": ("-O0 -fno-pic", "-no-pie -fuse-ld=lld"),
    "no PLT": ("-O2 -fPIE -fno-plt", "-pie"),
    "IBT": ("-O2 -fPIE -Xarch_host -fcf-protection=full", "-pie -Wl,-z,ibtplt,-z,now"),
    "RELR": ("-O2 -fPIC", "-shared -fuse-ld=lld -Wl,-z,pack-relative-relocs"),
    "no unwind tables": ("-O2 -fPIC -fno-exceptions -fno-asynchronous-unwind-tables", "-shared"),
    "AArch64 O0": ("--target=aarch64-linux-gnu -O0 -fPIC", "-shared"),
    "AArch64 not PIE": ("--target=aarch64-linux-gnu -O2 -fno-pic", "-no-pie"),
    "AArch64 PIE": ("--target=aarch64-linux-gnu -O2 -fPIE", "-pie"),
    "AArch64 no PLT": ("--target=aarch64-linux-gnu -O2 -fPIC -fno-plt", "-shared"),
    "AArch64 BTI": ("--target=aarch64-linux-gnu -O2 -fPIC -Xarch_host -mbranch-protection=standard", "-shared"),
}


@tools.needs_llvm()
@pytest.mark.parametrize(("compile_flags", "link_flags"), HOST_BUILDS.values(), ids=HOST_BUILDS)
def test_ways_to_build_the_host(cli, compile_flags, link_flags):
    for unit in ("main", "second"):
        tools.run("clang", *HIP_FLAGS, *compile_flags.split(), "-c", HIP / f"{unit}.hip", "-o", f"{unit}.o")
    cross = ["--target=aarch64-linux-gnu", "-fuse-ld=lld", "-nostdlib"] if "aarch64" in compile_flags else []
    called = {name for unit in ("main.o", "second.o") for name in tools.symbol_table(unit, "-u")}
    Path("runtime.c").write_text("".join(f"void {name}(void) {{}}\n" for name in called if not name.startswith("_G")))
    tools.run("clang", *cross, "-w", "-shared", "-fPIC", "runtime.c", "-o", "libruntime.so")
    entry = ["-Wl,-e,main"] if cross else []
    tools.run("clang", *cross, *entry, *link_flags.split(), "-s", "main.o", "second.o", "libruntime.so", "-o", "app")
    needs = set(expected("hip-basic")["needs"]["libtwo.22.so"])
    for inputs in ("app", "main.o second.o"):
        run = cli(f"check {inputs}")
        assert (run.code, run.needs(), run.json["notes"]) == (0, needs, [])
        assert [len(image["needs"]) for image in run.json["images"]] == [14, 5]


@tools.needs_llvm()
@pytest.mark.parametrize("driver", ["", "-fgpu-rdc --offload-new-driver"])
@pytest.mark.parametrize(
    "flags",
    [
        "-O0 --target=aarch64-linux-gnu",
        "-O2 --target=aarch64-linux-gnu",
        "-O2 -g -Xarch_host -fsanitize=address",
        "-O1 -Xarch_host -fprofile-generate",
    ],
)
def test_host_ir_and_its_object_give_the_same_needs(cli, flags, driver):
    compiler = ["clang", *HIP_FLAGS, "-cuid=x", *flags.split(), *driver.split(), HIP / "second.hip"]
    tools.run(*compiler, "-c", "-o", "unit.o")
    tools.run(*compiler, "--offload-host-only", "-S", "-emit-llvm", "-o", "host.ll")
    tools.run(*compiler, "--offload-device-only", "-c", "-emit-llvm", "-o", "device.bc")
    from_object, from_ir = cli("check unit.o"), cli("check host.ll device.bc")
    assert (from_object.code, from_ir.code) == (0, 0)
    assert from_object.needs("host") == from_ir.needs("host")
    assert len(from_ir.needs("host")) == 5


@tools.needs_llvm()
def test_a_stripped_static_runtime_hides_no_name(cli):
    tools.run("clang", "-O1", "-fvisibility=hidden", "-c", FIXTURES / "common/trace.c", "-o", "runtime.o")
    tools.run("clang", HIP / "main.22.old.o", "runtime.o", "-o", "app")
    named = cli("check app")
    tools.run("llvm-strip", "app")
    assert named.needs("host") == APP_NEEDS
    assert cli("check app").json["images"] == named.json["images"]
    assert cli("check app").code == 0


@tools.needs_llvm()
def test_a_name_computed_at_run_time_makes_the_check_incomplete(cli):
    source = "void __hipRegisterVar(void *, void *, char *, char *);\n"
    Path("late.c").write_text(source + "void f(char **n) { while (*n) __hipRegisterVar(0, 0, *n, *n), n++; }")
    tools.run("clang", "-O2", "-fPIC", "-shared", "late.c", HIP / "main.22.old.o", "-o", "lib.so")
    run = cli("check lib.so")
    assert (run.code, run.needs("host")) == (3, APP_NEEDS)
    assert "1 registration call" in run.err


def test_host_ir_goes_with_a_bare_code_object(cli):
    run = cli("check", HIP / "main.host.ll", HIP / "main.gfx90a.co")
    assert (run.code, run.needs("host")) == (0, APP_NEEDS)


SOME_LAYOUTS = random.Random(0).sample([layout for layout in layouts.layouts() if layout.model != "tiny"], 24)


@tools.needs_llvm()
@tools.needs(*(path for linkers in layouts.LINKERS.values() for path in linkers.values()))
@pytest.mark.parametrize("layout", SOME_LAYOUTS, ids=str)
def test_linkers_code_models_thunks_and_wrappers(tmp_path, layout):
    assert layouts.outcome(layout, tmp_path, tmp_path) == "right"


def test_silence_proves_nothing_where_the_runtime_has_no_names(cli):
    """As in a stripped file with a static runtime, whose calls are recognised only by the names that they pass."""
    data = (HIP / "libtwo.22.so").read_bytes().replace(b"__hipRegister", b"__xxxRegister").replace(b"_stub_", b"_xxxx_")
    Path("all.so").write_bytes(data)
    assert cli("check all.so").code == 0
    # Empty strings, so that no call is recognised.
    host, device = data.split(b"__CLANG_OFFLOAD_BUNDLE__", 1)
    for name in sorted(cli("check all.so").needs(), key=len, reverse=True):
        host = host.replace(name.encode() + b"\0", bytes(len(name) + 1))
    Path("missed.so").write_bytes(host + b"__CLANG_OFFLOAD_BUNDLE__" + device)
    run = cli("check missed.so", HIP / "app")
    assert (run.code, "no registration could be recovered" in run.err) == (3, True)
