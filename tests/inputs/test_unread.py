"""What was not read never passes for a file with no device code, and what is printed is whole and inert."""

import os
import re
import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import pytest

from internalize.ir import reader
from tests.support import laws, samples
from tests.support.paths import COMMAND, FIXTURES, GRID, HIP
from tests.support.tools import FLAG

LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"


@pytest.mark.parametrize("kind", ["", "whl", "tar", "rpm"])
@pytest.mark.parametrize(
    ("name", "data", "mode", "code"),
    [
        ("solver", b"", 0o755, 3),
        ("solver.exe", b"", 0o644, 3),
        ("stamp", b"", 0o644, 0),
        ("solver", LFS, 0o644, 3),
        ("libsolver.so", LFS, 0o644, 3),
        ("logo.png", LFS, 0o644, 0),
        ("libsolver.a", b"!<arch>\n", 0o644, 3),
        ("libpthread.a", b"!<arch>\n", 0o644, 0),
        ("more.zip", samples.zipped({}), 0o644, 3),
        ("kernel.bin", b"\xed\x43\x4e\x7f" + bytes(60), 0o644, 3),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_in_place_of_code(cli, kind, name, data, mode, code):
    Path("top").mkdir()
    shutil.copy(HIP / "app", "top")
    Path("top", name).write_bytes(data)
    Path("top", name).chmod(mode)
    if kind:
        Path("package").write_bytes(laws.PACKAGES[kind]("top"))
    run = cli("check", "package" if kind else "top")
    assert (run.code, name in run.err) == (code, bool(code))


def test_a_program_that_pyinstaller_made(cli):
    """The layout is that of PyInstaller 6, whose own output gives the same answer."""
    library = (HIP / "broken").read_bytes()
    stored = zlib.compress(library)
    table = struct.pack(">IIIIBc14s", 32, 0, len(stored), len(library), 1, b"b", b"libstep.so")
    cookie = struct.pack(
        ">8sIIII64s", b"MEI\14\13\12\13\16", len(stored) + 120, len(stored), 32, 311, b"libpython3.11.so"
    )
    Path("frozen").write_bytes((HIP / "app").read_bytes() + stored + table + cookie)
    assert {finding["program"] for finding in cli("check frozen").json["findings"]} == {"frozen > libstep.so"}


@pytest.mark.parametrize("before", ["-Xoffload-linker -plugin", "-plugin-opt", "grid.o", "-o app", "app"])
def test_a_link_line_that_was_wrapped(cli, before):
    for name in ("grid.o", "libompdevice.a"):
        shutil.copy(FIXTURES / "toolchains" / name, ".")
    Path("link.txt").write_text((FIXTURES / "toolchains/link.txt").read_text().replace(f" {before}", f"\n{before}"))
    assert "grid_points" in cli("check --link-command link.txt").lost


def test_a_link_line_that_was_wrapped_inside_a_word(cli):
    for name in ("grid.o", "libompdevice.a"):
        shutil.copy(FIXTURES / "toolchains" / name, ".")
    text = (FIXTURES / "toolchains/link.txt").read_text()
    Path("link.txt").write_text(text.replace(FLAG, f"{FLAG[:12]}\n{FLAG[12:]}"))
    assert cli("check --link-command link.txt").code in (1, 3)


def test_invalid_ir_in_a_dead_function_of_large_bitcode(cli, monkeypatch):
    import llvmlite.binding

    dead = "define hidden i32 @dead() {\n  %a = add i32 %b, 1\n  %b = add i32 %a, 1\n  ret i32 %a\n}\n"
    Path("large.bc").write_bytes(llvmlite.binding.parse_assembly(samples.HEADER + samples.KERNEL + dead).as_bitcode())
    monkeypatch.setattr(reader, "LARGE_BITCODE", 0)
    run = cli("check large.bc")
    assert (run.code, "dominate" in run.err) == (3, True)


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_report_that_is_cut_short_is_an_error(tmp_path, unbuffered):
    command = " ".join([*COMMAND, "symbols --format json", str(HIP / "app")])
    environment = {**os.environ, "PYTHONUNBUFFERED": unbuffered}
    script = f"trap '' XFSZ; ulimit -f 1; {command} > report.json"
    done = subprocess.run(["sh", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, "cannot write" in done.stderr) == (3, True)


@pytest.mark.parametrize("format", ["text", "json", "sarif", "github", "junit", "markdown", "html"])
@pytest.mark.parametrize(
    "message", ["Failed to load symbol grid_points", "HIP error: invalid device function", "hip error 209"]
)
def test_only_the_runtimes_words_are_quoted_from_a_log(cli, format, message):
    Path("run.log").write_text(f"job --token=hunter2 failed: {message} (see https://ci.example/?key=hunter2)\n")
    run = cli.text(f"diagnose --log run.log --format {format}", GRID / "app-flag")
    assert (run.code in (1, 3), "hunter2" in run.out + run.err) == (True, False)


@pytest.mark.parametrize("format", ["text", "json", "markdown", "html"])
@pytest.mark.parametrize("name", ["::error::owned", " ::stop-commands::x", "##[error]owned", "##vso[task.complete]"])
def test_a_name_is_never_a_command_for_a_ci_runner(cli, format, name):
    samples.device("a.ll", samples.variables([name]))
    runs = [cli.text(f"{command} a.ll --format {format}") for command in ("symbols", f"check --need={name.strip()}")]
    assert re.findall(r"(?m)^\s*::|##(?:vso)?\[", "".join(run.out + run.err for run in runs)) == []
