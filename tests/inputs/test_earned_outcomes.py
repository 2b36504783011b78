"""Routes to a false exit 0, and to a false alarm on a sound folder, that tests/support/laws.py does not compose."""

import io
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from internalize.inputs.patterns import FilePatterns
from internalize.model import NestedPath
from tests.support import cases, laws, tools
from tests.support.paths import FIXTURES, GRID, HIP

SPEC = """Name: solver
Version: 1
Release: 1
Summary: s
License: MIT
%define __os_install_post %{{nil}}
%define _binary_payload {payload}
%description
s
%install
mkdir -p %{{buildroot}}/opt/tests %{{buildroot}}/opt/z && cp {file} %{{buildroot}}/opt/z/app
ln %{{buildroot}}/opt/z/app %{{buildroot}}/opt/tests/app
%files
/opt
"""


@tools.needs(shutil.which("rpmbuild"))
@pytest.mark.parametrize("payload", ["w9.gzdio", "w2.xzdio", "w3.zstdio", "w.ufdio"])
def test_an_rpm_from_rpmbuild(cli, payload):
    Path("a.spec").write_text(SPEC.format(payload=payload, file=HIP / "broken"))
    subprocess.run(["rpmbuild", "--quiet", f"--define=_topdir {os.getcwd()}", "-bb", "a.spec"], check=True)
    for left_out in ("tests", "z"):
        assert cli("check RPMS --exclude", left_out).rules == cli("check", HIP / "broken").rules != set()


def test_an_archive_at_the_end_of_a_program(cli):
    Path("in").mkdir()
    shutil.copy(HIP / "broken", "in")
    Path("launcher").write_bytes((HIP / "app").read_bytes() + laws.as_zip("in"))
    Path("a.AppImage").write_bytes((HIP / "app").read_bytes() + laws.CLOSED["image"])
    assert (cli("check launcher").code, cli("check a.AppImage").code) == (1, 3)
    assert "unsquashfs" in cli("check a.AppImage").err


@pytest.mark.long
def test_a_small_zip_of_zips_is_refused_by_its_count(cli):
    data = b""
    for _ in range(4):
        with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for number in range(40):
                archive.writestr(str(number), data)
        data = out.getvalue()
    Path("a.zip").write_bytes(data)
    run = cli("check a.zip")
    assert (run.code, "--max-count" in run.err) == (3, True)


@pytest.mark.parametrize(
    ("pattern", "given", "file", "matches"),
    [
        ("tests", ".", "a/tests/b/x.so", True),
        ("*.[ao]", "build", "build/a/x.o", True),
        ("build/*.so", ".", "build/a/x.so", True),
        ("build/*.so", "build/x.so", "build/x.so", True),
        ("build/lib/x*", "build/lib", "build/lib/x.so", True),
        ("*/tests/*", ".", "tests/x.so", True),
        ("./a/", ".", "a/x.so", True),
        ("test*.so", ".", "tests/x.so", False),
        ("test*", "tester/build", "tester/build/x.so", False),
        ("test*/*.so", "tester/build", "tester/build/x.so", False),
        ("tester/*", "tester/build", "tester/build/x.so", False),
        ("test_*", ".", "x.so", False),  # pytest's name for the working directory starts that way.
    ],
)
def test_what_a_pattern_matches(cli, pattern, given, file, matches):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    assert bool(FilePatterns([pattern], [given]).matching(NestedPath(file))) == matches


def test_the_time_of_an_object_does_not_separate_it_from_its_program(cli):
    for name in ("app-normal", "grid.22.o"):
        shutil.copy(GRID / name, ".")
    before = cli("check .")
    os.utime("app-normal", (0, os.path.getmtime("grid.22.o") - 60))
    assert (before.code, cli("check .").out) == (0, before.out)


def test_excluding_a_program_leaves_out_its_link(cli):
    Path("CMakeFiles/probe.dir").mkdir(parents=True)
    shutil.copy(GRID / "grid.22.o", "CMakeFiles/probe.dir")
    shutil.copy(HIP / "app", ".")
    flag = "-Xoffload-linker -plugin-opt=-amdgpu-internalize-symbols"
    link = f"clang -fopenmp --offload-arch=gfx90a -nogpulib {flag} CMakeFiles/probe.dir/grid.22.o -o probe\n"
    Path("CMakeFiles/probe.dir/link.txt").write_text(link)
    assert (cli("check .").code, cli("check . --exclude probe").code) == (1, 0)


def test_a_need_can_be_tied_to_a_file(cli):
    for name in ("app", "main.gfx90a.co"):
        shutil.copy(HIP / name, ".")
    shutil.copy(GRID / "app-normal", ".")
    assert cli("check . --need counter@main.*.co").code == 0
    assert cli("check . --need counter@app-normal").rules == {("missing", "counter")}
    assert cli("check . --need counter@nothing").rules == {("missing", "counter@nothing")}


@pytest.mark.parametrize("format", ["text", "json", "sarif", "github", "junit", "markdown", "html"])
@pytest.mark.parametrize("fault", ["--baseline=absent.json", "--llvm=3"])
def test_a_run_that_fails_leaves_no_passing_report(cli, format, fault):
    assert cli.text("check -o report --format", format, HIP / "app").code == 0
    assert cli.text("check -o report --format", format, HIP / "app", fault).code in (2, 3)
    assert "did not finish" in Path("report").read_text()


def test_a_run_that_fails_spares_other_files_and_its_own_input(cli):
    Path("notes").write_text("mine")
    cli.text("check -o notes --llvm=3", HIP / "app")
    cli.text("check -o old.json --format=json", HIP / "app")
    saved = Path("old.json").read_text()
    assert cli.text("diff old.json -o old.json", HIP / "app").code == 2
    assert (Path("notes").read_text(), Path("old.json").read_text()) == ("mine", saved)


SOURCE = "__device__ int table[4];\n__global__ void k(int *p) { *p = table[0]; }\nint main() { k<<<1, 1>>>(0); }\n"
CLANG = f"clang++ -x hip -include {FIXTURES}/common/gpu.h -nogpuinc -nogpulib --offload-arch=gfx90a"
CLANG += " -fPIC -shared -no-hip-rt"


@tools.needs_llvm()
@tools.needs(shutil.which("nvcc"))
@pytest.mark.parametrize(
    "command", ["nvcc -keep", "nvcc -keep -rdc=true", f"{CLANG} -save-temps", f"{CLANG} -save-temps -fgpu-rdc"]
)
def test_a_compilers_own_temporary_files(cli, command):
    Path("k.cu").write_text(SOURCE)
    cases.sh(f"{command} k.cu -o app")
    assert cli("check . --strict").code == 0


@tools.needs_llvm()
def test_a_program_says_which_libraries_with_device_code_it_left_out(cli):
    shutil.copy(HIP / "libtwo.22.z.so", "libsycl.so")
    Path("k.cu").write_text(SOURCE)
    cases.sh(f"{CLANG} k.cu -L. -Wl,--no-as-needed -lsycl '-Wl,-rpath,$ORIGIN' -o app")
    assert any("libsycl.so is loaded too" in note for note in cli("check app").json["notes"])
    assert any("libsycl.so" in image["origin"] for image in cli("check app --with-libraries").json["images"])
