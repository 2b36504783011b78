"""Exit 0 has to be earned: every input has an outcome, and no other input can hide a broken program."""

import io
import os
import shutil
import struct
import tarfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import internalize
from tests.support import samples
from tests.support.paths import DEVRT, FIXTURES, GRID, HIP

CUDA, RUN = FIXTURES / "cuda-basic", FIXTURES / "openmp-host-run"
# Each with the policy under which the real tools broke it, or did not.
BROKEN = [
    ([HIP / "broken"], None),
    ([GRID / "app-flag"], None),
    ([GRID / "app-flag-stripped"], "lto"),
    ([RUN / "drop-scale"], None),
    ([FIXTURES / "sycl/libamdgcn.so"], None),
    ([GRID / "grid.22.o", DEVRT], "amdgpu-lto"),
    ([GRID / "grid.22.full.bc", GRID / "grid.22.host.ll"], "amdgpu-lto"),
]
HEALTHY = [
    [HIP / "app"],
    [HIP / "consts"],
    [HIP / "libtwo.22.z.so"],
    [HIP / "libmain.aarch64.so"],
    [HIP / "rdc-app.19.new"],
    [CUDA / "nvcc-app"],
    [CUDA / "clang-app"],
    [RUN / "drop-nothing"],
    [GRID / "app-normal"],
    [GRID / "grid.22.o", DEVRT],
    [HIP / "rdc-main.22.old.o", HIP / "rdc-second.22.old.o", HIP / "librdc.22.old.a"],
]
ANY_FILE = sorted(path for path in FIXTURES.glob("*/*") if path.is_file() and path.parent.name != "rare")


def wrapped(files, how, folder):
    named = {f"{number}-{path.name}": path.read_bytes() for number, path in enumerate(files)}
    if how == "ar":
        (folder / "all.a").write_bytes(samples.archive({name[:15]: data for name, data in named.items()}))
    elif how == "zip":
        with zipfile.ZipFile(folder / "all.whl", "w", zipfile.ZIP_DEFLATED) as package:
            for name, data in named.items():
                package.writestr(f"lib/{name}", data)
    elif how == "tar":
        with tarfile.open(folder / "all.tar.gz", "w:gz") as package:
            for name, data in named.items():
                info = tarfile.TarInfo(name)
                info.size = len(data)
                package.addfile(info, io.BytesIO(data))
    elif how:
        (folder / how).mkdir(parents=True)
        for name, data in named.items():
            (folder / how / name).write_bytes(data)
    return [folder] if how else files


WRAPPINGS = st.sampled_from(["", "", "folder", ".libs/deep", "ar", "zip", "tar"])


@given(st.sampled_from(BROKEN), st.lists(st.sampled_from(ANY_FILE), max_size=3), st.booleans(), WRAPPINGS, st.data())
@settings(max_examples=150)
@pytest.mark.long
def test_nothing_makes_a_broken_program_pass(tmp_path_factory, broken, extra, add_healthy, how, data):
    files, policy = broken
    files = [*files, *(data.draw(st.sampled_from(HEALTHY)) if add_healthy else extra)]
    inputs = wrapped(data.draw(st.permutations(files)), how, tmp_path_factory.mktemp("in"))
    assert internalize.check(inputs, internalize.Options(policy=policy)).exit_code in (1, 3)


@given(st.lists(st.sampled_from(HEALTHY), min_size=2, max_size=3, unique_by=str), WRAPPINGS, st.data())
@settings(max_examples=100)
def test_healthy_programs_do_not_break_each_other(tmp_path_factory, programs, how, data):
    files = data.draw(st.permutations([file for program in programs for file in program]))
    report = internalize.check(wrapped(files, how, tmp_path_factory.mktemp("in")), internalize.Options(policy="lto"))
    assert report.exit_code == 0, (report.findings, report.problems)


def outcomes(run):
    return {item["path"]: item["outcome"] for item in run.json["inputs"]}


def test_each_file_in_a_folder_has_one_outcome(cli):
    for folder in (".git", "tests", "sub"):
        Path("d", folder).mkdir(parents=True)
        shutil.copy(HIP / ("app" if folder == "sub" else "broken"), f"d/{folder}/app")
    Path("d/notes.txt").write_text("notes\n")
    Path("d/libc.so").write_text("/* GNU ld script */\nGROUP ( libc.so.6 )\n")
    os.mkfifo("d/pipe")
    os.symlink("sub/app", "d/zlink")
    os.symlink("..", "d/sub/up")
    run = cli("check d --exclude tests/")
    assert outcomes(run) == {
        "d/.git": "excluded",
        "d/tests": "excluded",
        "d/sub/app": "checked",
        "d/sub/up": "excluded",
        "d/zlink": "checked",
        "d/notes.txt": "no-device-code",
        "d/libc.so": "no-device-code",
        "d/pipe": "no-device-code",
    }
    assert run.code == 0
    assert "8 inputs: 2 checked, 3 with no device code, 3 excluded" in cli.text("check d --exclude tests").out
    assert cli("check d").code == 1
    Path("internalize.toml").write_text('exclude = ["d/tests/*"]\n')
    assert cli("check d").code == 0


def with_machine(data, machine):
    return data[:18] + struct.pack("<H", machine) + data[20:]


CODE = (HIP / "main.gfx90a.co").read_bytes()
UNCHECKED = {
    "lfs/libfoo.so.1": b"version https://git-lfs.github.com/spec/v1\n",
    "unknown/firmware": bytes(100) + CODE + bytes(9),
    "fatbin/firmware": bytes(33) + (CUDA / "size.fatbin").read_bytes(),
    "machine/program": with_machine(CODE, 4321),
    "labelled/bundle": samples.bundle({samples.GFX90A: with_machine(CODE, 4321)}),
    "triple/device.ll": b'target triple = "newgpu-acme-none"\n@v = global i32 0\n',
    "cut/foo.whl": b"PK\x03\x04" + bytes(40),
}


@pytest.mark.parametrize("name", UNCHECKED)
def test_what_may_be_device_code_is_never_passed_over(cli, name):
    Path(name).parent.mkdir()
    Path(name).write_bytes(UNCHECKED[name])
    run = cli("check .", HIP / "app")
    assert (run.code, outcomes(run)) == (3, {f"./{name}": "unchecked", str(HIP / "app"): "checked"})
    assert cli("check . --exclude", name, HIP / "app", "--exclude", "other").code == 0


def test_a_magic_number_alone_is_no_device_code(cli):
    Path("compiler").write_bytes(
        bytes(8).join([b"", b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB", b"\x7fELF", b".version 8.0"]) * 9
    )
    assert outcomes(cli("check .", HIP / "app"))["./compiler"] == "no-device-code"


def test_a_folder_that_cannot_be_entered(cli, monkeypatch):
    def scandir(path, real=os.scandir):
        if path.endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    Path("locked").mkdir()
    shutil.copy(HIP / "app", "app")
    monkeypatch.setattr(os, "scandir", scandir)
    run = cli("check .")
    assert (run.code, outcomes(run)) == (3, {"./app": "checked", "./locked": "unchecked"})


def test_host_code_never_borrows_the_image_of_a_program(cli):
    run = cli("check", HIP / "main.host.ll", HIP / "app")
    assert (run.code, outcomes(run)[str(HIP / "main.host.ll")]) == (3, "unchecked")


def test_a_bare_cubin_beside_a_program_is_not_checked_by_it(cli):
    run = cli("check", HIP / "app", CUDA / "nvcc.cubin")
    assert (run.code, [item["outcome"] for item in run.json["inputs"]]) == (3, ["checked", "unchecked"])


def test_a_library_of_ir_is_unchecked_in_a_package_too(cli):
    library = samples.device("library.ll", "define void @helper() {\n  ret void\n}")
    Path("all.whl").write_bytes(
        samples.zipped({"app": (HIP / "app").read_bytes(), library: Path(library).read_bytes()})
    )
    assert (cli("check", HIP / "app", library).code, cli("check all.whl").code) == (3, 3)
