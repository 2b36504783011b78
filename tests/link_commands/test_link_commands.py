"""Link commands, held to what the real link does with them."""

import shlex
import shutil
from pathlib import Path

import pytest

from internalize.link_commands import sources
from internalize.link_commands.version_script import VersionScript
from tests.support import cases, samples, tools
from tests.support.paths import DEVRT, FIXTURES, GRID, GRID_LOST, GRID_NEEDS, HIP
from tests.support.tools import FLAG

OMP = "clang -w -fopenmp --offload-arch=gfx90a -nogpulib grid.o -Xoffload-linker devrt.bc"
AT_LINK = f"-Xoffload-linker -plugin-opt={FLAG}"


@pytest.fixture(autouse=True)
def inputs(cli):
    shutil.copy(GRID / "grid.22.o", "grid.o")
    shutil.copy(DEVRT, "devrt.bc")
    Path("flag.rsp").write_text(f"'-Xoffload-linker'\n-plugin-opt={FLAG}\n")
    Path("exports.map").write_text("/* kernels */ { global: __omp*; grid_points; local: *; };\n")
    Path("some.map").write_text('{ global: kept*; local: "kept_used"; point*; };\n')


def check(cli, command, *more):
    Path("link.txt").write_text(command + "\n")
    return cli("check --link-command link.txt", *more)


def really_lost(command):
    cases.sh(f"{command} -o app && llvm-offload-binary app --image=file=image.co,arch=gfx90a")
    return GRID_NEEDS - tools.exports("image.co")


OPTIONS = [
    "-O2",
    AT_LINK,
    f"-O0 {AT_LINK}",
    f"-Os {AT_LINK}",
    f"-O2 {AT_LINK} -Xoffload-linker --lto-O0",
    f"{AT_LINK} {AT_LINK}=false",
    f"{AT_LINK}=0 {AT_LINK}=true",
    f"-Xoffload-linker-amdgcn-amd-amdhsa --plugin-opt=-{FLAG}",
    f"-Xoffload-linker-nvptx64-nvidia-cuda --plugin-opt={FLAG}",
    f"-Xoffload-linker -mllvm -Xoffload-linker {FLAG}",
    f"-Xoffload-linker -mllvm={FLAG}",
    f"-mllvm {FLAG}",
    "@flag.rsp",
    "-Xoffload-linker --version-script=exports.map",
    "-Xoffload-linker --version-script -Xoffload-linker some.map",
    f"{AT_LINK} -pg -ffat-lto-objects -fveclib=libmvec -ftls-model=initial-exec -fno-ident -finstrument-functions",
    "-Wl,--wrap=malloc,--cref,-e,_start,--emit-relocs,--defsym=start=main,-init,_init,--allow-multiple-definition",
]


@tools.needs_llvm()
@pytest.mark.parametrize("options", OPTIONS)
def test_a_command_and_its_jobs_predict_the_real_link(cli, options):
    command = f"{OMP} {options}"
    lost = really_lost(command)
    jobs = tools.run(*shlex.split(command), "-###").stderr
    for text in (command, jobs):
        run = check(cli, text)
        assert (run.lost & GRID_NEEDS, run.json["problems"]) == (lost, [])
        assert [image["policy_from"] for image in run.json["images"]] == ["link-command"]


@tools.needs_llvm(19, 22)
@pytest.mark.parametrize(
    ("version", "driver", "policy"), [(22, "old", "amdgpu-lto"), (22, "new", "lto"), (19, "old", "amdgpu-lto")]
)
def test_hip_drivers(cli, version, driver, policy):
    switch = "--offload-new-driver" if driver == "new" else "--no-offload-new-driver"
    objects = [HIP / f"rdc-{unit}.{version}.{driver}.o" for unit in ("main", "second")]
    words = ["--hip-link", "-no-hip-rt", "-fgpu-rdc", switch, "-O2", "--offload-arch=gfx90a,gfx1100", *objects]
    words += [f"-L{HIP}", f"-lrdc.{version}.{driver}"]
    jobs = tools.run("clang", *words, "-###", version=version).stderr
    assert (FLAG in jobs) == (policy == "amdgpu-lto")
    for run in (check(cli, jobs), check(cli, shlex.join(map(str, [tools.path_of("clang", version), *words])))):
        assert (run.code, {(i["policy"], i["llvm"]) for i in run.json["images"]}) == (0, {(policy, version)})
        assert run.needs("host") == cli("check", HIP / f"rdc-app.{version}.{driver}").needs("host")
    assert {image["policy"] for image in cli("check --policy driver", *objects).json["images"]} == {policy}


@pytest.mark.parametrize(
    "text",
    [
        f": && ccache {OMP} {AT_LINK} -o app 2>&1 > log && :",
        f"[ 50%] Building it's objects\nclang -c grid.c\n[2/2] LANG=C {OMP} \\\n  {AT_LINK} -lm -Wl,-rpath,/lib",
        f"cd sub\nld.lld -shared --lto-O2 -plugin-opt {FLAG} -o app ../grid.bc ../devrt.bc",
        f"clang --target=amdgcn-amd-amdhsa -mcpu=gfx90a -flto grid.bc devrt.bc -Wl,-mllvm,{FLAG}",
    ],
)
def test_commands_as_they_are_pasted(cli, text):
    Path("sub").mkdir()
    shutil.copy(GRID / "grid.22.full.bc", "grid.bc")
    assert check(cli, text).lost == GRID_LOST


def test_the_command_is_never_run_and_options_override_it(cli):
    assert check(cli, f"touch ran; {OMP} {AT_LINK} -o app", "--policy", "lto").code == 0
    assert check(cli, f"{OMP} {AT_LINK}", "-O0").code == 0
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"{OMP} -Xoffload-linker --lto-newpm-passes=internalize", "--lto-newpm-passes"),
        (f"{OMP} -Xoffload-linker --future-option", "--future-option"),
        (f"{OMP} -mllvm -internalize-public-api-list=a", "-internalize-public-api-list"),
        (f"{OMP} -Wl,-plugin-opt={FLAG}", "-Wl,-plugin-opt"),
        (f"{OMP} -fpass-plugin=mine.so", "-fpass-plugin"),
        (f"{OMP} -Wl,-T,more-inputs.ld", "more-inputs.ld"),
        (f"{OMP} other.o", "other.o cannot be found"),
        (f"{OMP} -lsolver", "-lsolver cannot be found"),
        (f"{OMP} more.c", "it compiles more.c"),
        (f"clang -fopenmp --offload-arch=gfx90a -nogpulib {FIXTURES}/toolchains/loop.o {AT_LINK}", "device runtime"),
        ("make all", "no link command"),
    ],
)
def test_what_is_not_understood_is_not_clean(cli, text, said):
    run = check(cli, text)
    assert (run.code, said in run.err) == (3, True)


def test_a_link_with_no_offload_options_will_have_no_image(cli):
    assert {rule for rule, _ in check(cli, "clang -fopenmp grid.o -o app").rules} == {"no-image"}


@pytest.mark.parametrize(("options", "code"), [("-lv", 1), ("--whole-archive -l v --no-whole-archive", 0)])
def test_whole_archive(cli, options, code):
    samples.device("k.ll", samples.KERNEL)
    Path("libv.a").write_bytes(samples.archive({"v.bc": (GRID / "library.full.bc").read_bytes()}))
    assert check(cli, f"ld.lld -shared k.ll -L . {options}", "--need", "exported_only").code == code


@tools.needs_llvm()
def test_the_keep_module_restores_every_name_in_a_real_link(cli):
    assert really_lost(f"{OMP} {AT_LINK}") == GRID_LOST
    assert all("--emit-keep-module" in f["fix"] for f in check(cli, f"{OMP} {AT_LINK}").json["findings"])
    assert cli("apply --link-command link.txt --emit-keep-module keep.bc").lost == set()
    assert really_lost(f"{OMP} {AT_LINK} -Xoffload-linker keep.bc") == set()
    assert check(cli, f"{OMP} {AT_LINK} -Xoffload-linker keep.bc").code == 0


def test_the_keep_module_says_what_it_cannot_save(cli):
    samples.device("a.ll", samples.variables(["v"]) + "@h = hidden addrspace(1) global i32 0")
    run = cli("apply a.ll --need v --need h --emit-keep-module keep.ll")
    assert (run.lost, "no keep module can save h" in run.json["notes"]) == ({"h"}, True)
    assert "@h" not in Path("keep.ll").read_text()


def test_the_errors_of_a_failed_link_are_not_commands(cli):
    Path("make.log").write_text(
        f"clang -fopenmp --offload-arch=gfx90a {GRID / 'grid.22.o'} -o app\n"
        "clang: error: ld.lld command failed with exit code 1 (use -v to see invocation)\n"
        "/usr/bin/clang-linker-wrapper: error: 'clang' failed\n"
    )
    assert cli("check --link-command make.log").json["problems"] == []


@pytest.mark.parametrize(
    ("script", "is_local"),
    [
        ("A { local: grid*; }; B { global: grid_p*; };", False),
        ("A { global: grid*; }; B { local: grid_p*; };", True),
        ("A { global: grid_points; }; B { local: grid*; };", False),
        ("A { local: grid*; global: grid_p*; };", False),
        ("{ global: *; local: grid*; };", True),
    ],
)
def test_which_pattern_of_a_version_script_wins(script, is_local):
    """lld/ELF/SymbolTable.cpp, scanVersionScript: an exact name, then the last node's glob, then a lone star."""
    Path("order.map").write_text(script)
    assert VersionScript(["order.map"]).makes_local("grid_points") == is_local


def test_pop_state_ends_whole_archive():
    for name in ("one.a", "two.a"):
        Path(name).write_bytes(samples.archive({"grid.o": Path("grid.o").read_bytes()}))
    Path("link.txt").write_text(f"{OMP} -Wl,--push-state,--whole-archive one.a -Wl,--pop-state two.a -o app")
    [command] = sources.named("link.txt")
    assert [file.path for file in command.files if file.whole_archive] == ["one.a"]
