"""Laws that hold across check, runs-on, diff and diagnose, on real builds of each producer."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import internalize
from internalize import Options
from tests.support import builds, laws, tools
from tests.support.paths import FIXTURES

REAL_TOOLS = [tools.needs_llvm(), tools.needs(shutil.which("nvcc"))]
BYSTANDERS = {"amd": FIXTURES / "hip-basic/consts", "nvidia": FIXTURES / "cuda-basic/clang-app"}
VERDICTS = {0: "passed", 1: "failed", 3: "incomplete"}
some_examples = settings(max_examples=12)


@pytest.fixture(
    scope="module",
    params=[*builds.FROM_FIXTURES, *(pytest.param(name, marks=REAL_TOOLS) for name in builds.FROM_COMPILERS)],
)
def family(request, tmp_path_factory):
    return (builds.FROM_FIXTURES | builds.FROM_COMPILERS)[request.param](tmp_path_factory.mktemp("family"))


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield


def put(source, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(source, path)


def on(gpu):
    Path("node.txt").write_text(gpu)
    return Options(machine=["node.txt"], jobs=1)


def status(report):
    assert internalize.render(report).partition(":")[0] == VERDICTS[report.exit_code]
    return report.exit_code


def diagnosed(family, name, inputs, options):
    Path("run.log").write_text(family.message.format(name))
    return internalize.diagnose("run.log", inputs, options)


@some_examples
@given(st.data())
def test_law_10_the_commands_give_one_answer(family, data):
    build, gpu, name = (data.draw(st.sampled_from(each)) for each in (family.builds, family.gpus, family.names))
    with scratch():
        options = on(gpu)
        assert status(internalize.check([build.path], options)) == build.fails_on(gpu)
        table = internalize.runs_on([build.path], options)
        assert status(table) == build.fails_on(gpu)
        assert [row.resolves == "all" for row in table.gpus] == [not build.fails_on(gpu)]
        diagnosis = diagnosed(family, name, [build.path], options)
        if gpu in build.gpus:
            assert any(finding.symbol == name for finding in diagnosis.findings) == build.fails(name, gpu)
        assert status(diagnosis) != (0 if build.fails_on(gpu) else 1)
        for old in (other for other in family.builds if not other.fails_on(gpu)):
            assert status(internalize.diff(old.path, build.path, options)) == build.fails_on(gpu)


@some_examples
@given(st.data(), st.booleans(), st.booleans())
def test_law_4_diff_fails_if_and_only_if_something_is_lost(family, data, is_saved, has_company):
    """With company, this is also law 1 for `diff`."""
    old, new = (data.draw(st.sampled_from(family.builds)) for _ in range(2))
    names = {*family.names, *(name for build in family.builds for lost in build.lost.values() for name in lost)}
    is_lost = any(new.fails(name, gpu) and not old.fails(name, gpu) for name in names for gpu in family.gpus)
    has_new_error = any(new.lost[gpu] - old.lost.get(gpu, set()) for gpu in new.lost)
    with scratch():
        for side, build in (("old", old), ("new", new)):
            put(build.path, f"{side}/libstep.so")
            for bystander in BYSTANDERS.values() if has_company else ():
                put(bystander, side + "/" + bystander.name)
        Path("old.json").write_text(internalize.render(internalize.check(["old"]), "json"))
        assert status(internalize.diff("old.json" if is_saved else "old", "new")) == (is_lost or has_new_error)


@some_examples
@given(st.data(), st.sampled_from(["vanishes", "is emptied", "is split"]))
def test_law_1_a_library_that_loses_its_code_does_not_pass_beside_a_sound_one(family, data, fate):
    old = data.draw(st.sampled_from([build for build in family.builds if not build.lost] or family.builds))
    with scratch():
        put(old.path, "old/libstep.so")
        for side in ("old", "new"):
            put(BYSTANDERS["nvidia"], f"{side}/other")
        if fate == "is emptied":
            Path("new/libstep.so").write_bytes(b"")
        elif fate == "is split":  # Its code moves to a file with another name, and nothing is lost.
            put(old.path, "new/libstep_kernels.so")
        assert bool(status(internalize.diff("old", "new"))) == (fate != "is split")


@some_examples
@given(st.data(), st.sampled_from(["a", "z"]))
def test_law_1_a_logged_failure_stays_beside_a_sound_program(family, data, prefix):
    failing = [(build, gpu, name) for build in family.builds for gpu in build.lost for name in build.lost[gpu]]
    build, gpu, name = data.draw(st.sampled_from(sorted(failing)))
    with scratch():
        put(build.path, "top/middle")
        put(BYSTANDERS["amd" if gpu.startswith("gfx") else "nvidia"], f"top/{prefix}-bystander")
        report = diagnosed(family, name, ["top"], on(gpu))
        assert (status(report), {finding.file for finding in report.findings}) == (1, {"top/middle"})


def rearranged(data, files):
    """The same bytes under other times, names and orders, and perhaps packed."""
    paths = [
        put(file, f"top/{data.draw(st.sampled_from(laws.FOLDERS))}/{at}-{file.name}") for at, file in enumerate(files)
    ]
    for path in paths:
        os.utime(path, (0, data.draw(st.integers(4 * 10**8, 2 * 10**9))))
    if kind := data.draw(st.sampled_from(["", "", "whl", "tar.gz"])):
        Path(f"top.{kind}").write_bytes(laws.PACKAGES[kind]("top"))
        return [f"top.{kind}"]
    return data.draw(st.permutations(paths))


def first_causes(report):
    return [diagnosis.causes[0][:2] for diagnosis in report.diagnoses]


@some_examples
@given(st.data())
def test_law_9_the_same_bytes_give_the_same_answer(family, data):
    build, gpu, name = (data.draw(st.sampled_from(each)) for each in (family.builds, family.gpus, family.names))
    spare = [FIXTURES / "toolchains/loop.o", *BYSTANDERS.values()]
    files = [build.path, *data.draw(st.lists(st.sampled_from(spare), max_size=2, unique=True))]
    with scratch():
        Path("plain").mkdir()
        for file in files:
            put(file, "plain")
        options = replace(on(gpu), runtime=["rocm-7.2"])  # Older releases cannot load from a path with a space.
        answers = [
            (internalize.check(inputs).exit_code, first_causes(diagnosed(family, name, inputs, options)))
            for inputs in (["plain"], rearranged(data, files))
        ]
        assert answers[0] == answers[1]


@tools.needs_llvm()
@some_examples
@given(st.data(), st.sampled_from(["--strip-all", "--strip-unneeded", "--strip-sections"]))
def test_law_8_a_stripped_file_that_failed_does_not_pass(family, data, how):
    build, gpu = (data.draw(st.sampled_from(each)) for each in (family.builds, family.gpus))
    with scratch():
        subprocess.run([tools.path_of("llvm-strip"), how, build.path, "-o", "stripped"], check=True)
        code = internalize.check(["stripped"], on(gpu)).exit_code
        assert code in (1, 3) if build.fails_on(gpu) else code != 1


@some_examples
@given(st.data())
def test_law_8_a_narrowed_report_hides_no_loss(family, data):
    old, new, gpu = (data.draw(st.sampled_from(each)) for each in (family.builds, family.builds, family.gpus))
    with scratch():
        narrow = data.draw(st.sampled_from([on(gpu), Options(arch=[gpu])]))
        Path("old.json").write_text(internalize.render(internalize.check([old.path], narrow), "json"))
        assert internalize.diff("old.json", new.path).exit_code or not internalize.diff(old.path, new.path).exit_code


@pytest.mark.parametrize("left_out", ["libompdevice.a", "loop.o"])
def test_law_8_a_link_without_one_of_its_files_does_not_pass(cli, left_out):
    for name in ("loop.o", "libompdevice.a"):
        put(FIXTURES / "toolchains" / name, ".")
    Path("link.txt").write_text((FIXTURES / "toolchains/link.txt").read_text().replace("grid.o", "loop.o"))
    assert cli("check --link-command link.txt").code == 1
    os.remove(left_out)
    assert cli("check --link-command link.txt").code in (1, 3)
