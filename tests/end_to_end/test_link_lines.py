"""A quick share of the seeds of tests/support/link_lines.py, and the ways that a build log has of showing a link."""

import shutil
from pathlib import Path

import pytest

from tests.support import link_lines, tools
from tests.support.paths import FIXTURES


@tools.needs_llvm()
def test_law_6_a_link_line_gives_the_linked_files_verdict(tmp_path):
    parts = link_lines.build_parts(tmp_path)
    outcomes = [link_lines.compare(seed, parts) for seed in (*range(30), 71145)]
    assert [said for outcome, said in outcomes if outcome == "differ"] == []
    assert sum(outcome == "agree" for outcome, _ in outcomes) > 20


GOOD = "clang -fopenmp --offload-arch=gfx90a -nogpulib loop.o -Xoffload-linker libompdevice.a -o good"
BAD = GOOD.replace("-o good", f"-Xoffload-linker -plugin-opt={tools.FLAG} -o bad")


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        (f"/usr/bin/time -v {BAD}", 1),
        (f"cmake -E env TMPDIR=. ccache {BAD}", 1),
        (f"( cd sub && {BAD} )", 1),
        (f"\x1b[0m{BAD}", 1),
        (f"2030-01-01T10:00:00.0000000Z {BAD}", 1),
        (f"#12 3.456 {BAD}", 1),
        (f"clang version 22.1.8\nTarget: x86_64-pc-linux-gnu\n{BAD}", 1),
        (f"make[1]: Entering directory 'sub'\n{BAD.replace('loop.o', 'only-here.o')}", 1),
        (f"make[1]: Entering directory 'gone'\nmake[1]: Leaving directory 'gone'\n{BAD}", 1),
        (f"my-wrapper {BAD}", 3),
        (BAD.replace("clang", "$(CC)"), 3),
        (f"export CCC_OVERRIDE_OPTIONS=+-O0\n{GOOD}", 3),
        (f"{GOOD} -foffload-option-of-the-future", 3),
        (f"echo {BAD}", 0),
    ],
)
def test_a_second_link_in_a_log_is_read_or_unchecked(cli, lines, code):
    Path("sub").mkdir()
    for name in ("loop.o", "libompdevice.a"):
        shutil.copy(FIXTURES / "toolchains" / name, ".")
        shutil.copy(name, "sub")
    shutil.copy("loop.o", "sub/only-here.o")
    Path("build.log").write_text(f"{GOOD}\n{lines}\n")
    assert cli("check --link-command build.log").code == code


def test_a_command_that_compiles_and_links_is_checked_by_its_output(cli):
    Path("loop.c").write_text("")
    Path("link.txt").write_text(BAD.replace("loop.o", "loop.c"))
    assert cli("check --link-command link.txt").code == 3
    shutil.copy(FIXTURES / "toolchains/loop-flagged", "bad")
    assert cli("check --link-command link.txt").code == 1


def test_mesons_build_file(cli):
    for name in ("loop.o", "libompdevice.a"):
        shutil.copy(FIXTURES / "toolchains" / name, ".")
    for line, code in ((GOOD, 0), (BAD, 1)):
        options = line.removeprefix("clang ").replace("loop.o", "").rpartition("-o")[0]
        rule = "rule c_LINKER\n command = clang $ARGS -o $out $in $LINK_ARGS\n"
        Path("build.ninja").write_text(f"{rule}\nbuild app: c_LINKER loop.o\n LINK_ARGS = {options}\n")
        assert cli("check .").code == code
