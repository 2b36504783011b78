"""Each kind of advice, applied to real source and rebuilt with clang and lld, brings the symbol back."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import tools
from tests.support.paths import DEVRT, FIXTURES, GRID
from tests.support.tools import FLAG

HIP = f'#include "{FIXTURES}/common/gpu.h"\n'
COMPILERS = {
    "c": [*tools.AMDGCN, "-x", "c"],
    "c++": [*tools.AMDGCN, "-x", "c++", "-std=c++17"],
    "openmp": [
        "-fopenmp",
        "-fopenmp-version=52",
        "--offload-arch=gfx90a",
        "--offload-device-only",
        *tools.BARE,
        "-x",
        "c",
    ],
    "hip": ["--offload-arch=gfx90a", "--offload-device-only", "-fgpu-rdc", "-cuid=x", *tools.BARE, "-x", "hip"],
}
EXPORT = '__attribute__((visibility("protected")))'
USED, RETAIN = "__attribute__((used))", "__attribute__((used, retain))"
TARGET = "#pragma omp begin declare target\n{}\n#pragma omp end declare target\n"
KERNEL = f"{EXPORT} __attribute__((amdgpu_kernel))"


@dataclass
class Case:
    language: str
    policy: str
    source: str
    """With {} where the edit goes."""
    before: str
    after: str
    advice: str
    name: str = "v"
    renamed: str | None = None
    keep: bool = False


CASES = {
    "flag, variable": Case("openmp", "amdgpu-lto", TARGET.format("{} int v;"), "", USED, USED),
    "flag, constant": Case("openmp", "amdgpu", TARGET.format("{} const int v = 1;"), "", USED, USED),
    "flag, link": Case(
        "openmp",
        "amdgpu-lto",
        "{}",
        "int v;\n#pragma omp declare target link(v)",
        f"{USED} int v;\n#pragma omp declare target enter(v)",
        "enter()",
        name="v_decl_tgt_ref_ptr",
        renamed="v",
    ),
    "flag, function": Case("c", "amdgpu-lto", f"{EXPORT} {{}} void v(void) {{{{}}}}", "", RETAIN, RETAIN),
    "flag, comdat": Case(
        "c++", "amdgpu-lto", f"template <int> {EXPORT} {{}} int v; template int v<1>;", "", USED, USED, "_Z1vILi1EE"
    ),
    "generic, variable": Case("openmp", "generic", TARGET.format("{} int v;"), USED, RETAIN, RETAIN),
    "generic, kernel": Case("hip", "generic", HIP + 'extern "C" {} __global__ void v() {{}}', "", RETAIN, RETAIN),
    "generic, comdat": Case(
        "c++",
        "generic",
        f"template <int> {EXPORT} {{}} int v; template int v<1>;",
        RETAIN,
        "",
        "retain does not help",
        "_Z1vILi1EE",
        keep=True,
    ),
    "generic, inline": Case(
        "c++", "generic", f"{EXPORT} {{}} inline int v; {EXPORT} int *p = &v;", "", USED, USED, keep=True
    ),
    "static": Case("c", "lto", f"{{}} {RETAIN} int v;", "static", EXPORT, "remove static"),
    "hidden": Case("c", "lto", "{} int v;", '__attribute__((visibility("hidden")))', EXPORT, EXPORT),
    "discarded": Case(
        "c++",
        "lto",
        f'extern "C" {EXPORT} {{}} __attribute__((noinline)) int v(int x) {{{{ return x + 1; }}}}'
        " int f(int x) {{ return v(x); }}",
        "inline",
        "",
        "not inline",
    ),
    "not a kernel": Case("c", "lto", "{} void v(void) {{}}", EXPORT, KERNEL, "declare it as a kernel", "v.kd"),
    "alias": Case(
        "c",
        "none",
        f"static void body(void) {{{{}}}} {KERNEL} void k(void) {{{{ body(); }}}} {KERNEL} void v(void) {{}}",
        '__attribute__((alias("k")));',
        "{ body(); }",
        "replace the alias with a kernel",
        "v.kd",
    ),
    "C linkage": Case("hip", "lto", HIP + "{} __global__ void v() {{}}", "", 'extern "C"', 'extern "C"'),
}


def compile_(language, source, output="unit.bc", *options):
    Path("unit").write_text(source + "\n")
    tools.run(
        "clang", "-O2", "-fvisibility=hidden", "-emit-llvm", "-c", *options, *COMPILERS[language], "unit", "-o", output
    )
    return output


def really_exported(policy, *inputs, keep=()):
    passes = {"generic": ["-passes=internalize,globaldce", *keep], "amdgpu": ["-O2", FLAG]}
    if policy in passes:
        tools.run("opt", *passes[policy], *inputs, "-o", "passed.bc")
        inputs = ["passed.bc"]
    if policy == "none":
        tools.run("llc", "-mcpu=gfx90a", "-filetype=obj", *inputs, "-o", "unit.o")
        inputs = ["unit.o"]
    tools.link("unit.co", *inputs, *[f"-plugin-opt={FLAG}"] * (policy == "amdgpu-lto"))
    return tools.symbol_table("unit.co", "-D", "--defined-only")


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_an_edit_to_the_source(cli, case):
    command = f"check unit.bc --policy {case.policy} --need"
    assert case.name not in really_exported(case.policy, compile_(case.language, case.source.format(case.before)))
    assert case.advice in cli(command, case.name).findings[case.name.removesuffix(".kd")]["fix"]

    name = case.renamed or case.name
    compile_(case.language, case.source.format(case.after))
    if case.keep:
        cli("apply unit.bc --emit-keep-file keep.txt --need", name)
    assert name in really_exported(case.policy, "unit.bc", keep=["-internalize-public-api-file=keep.txt"] * case.keep)
    assert not cli(command, name, *["--keep-file=keep.txt"] * case.keep).lost


def test_generated_symbols_get_no_attribute_advice(cli):
    findings = cli("check", GRID / "grid.22.o", DEVRT).findings
    [indirect] = (name for name in findings if "callback" in name)
    assert findings[indirect]["fix"].startswith(f"link without {FLAG}, or add the module")
    assert indirect in really_exported("lto", GRID / "grid.22.full.bc", DEVRT)


def test_unified_shared_memory_gets_no_advice_about_link(cli):
    compile_("openmp", "#pragma omp requires unified_shared_memory\n" + TARGET.format(f"{USED} int v;"))
    assert "v_decl_tgt_ref_ptr" not in really_exported("amdgpu-lto", "unit.bc")
    assert (
        cli("check unit.bc").findings["v_decl_tgt_ref_ptr"]["fix"].startswith(f"link without {FLAG}, or add the module")
    )


def test_a_builtin_library(cli):
    compile_("c", f"int get(void); {KERNEL} void k(int *out) {{ *out = get(); }}", "app.bc")
    app = Path("unit").read_text()

    def exported(attribute, how):
        compile_("c", f"{EXPORT} {attribute} volatile int v; int get(void) {{ return v; }}", "lib.bc")
        return really_exported("lto", compile_("c", app, "unit.bc", "-Xclang", how, "-Xclang", "lib.bc"))

    assert "v" not in exported(USED, "-mlink-builtin-bitcode")
    fix = cli("check app.bc --builtin lib.bc --need v").findings["v"]["fix"]
    assert RETAIN in fix
    assert "v" in exported(RETAIN, "-mlink-builtin-bitcode")
    assert "-mlink-bitcode-file" in fix
    assert "v" in exported("", "-mlink-bitcode-file")


def test_an_archive_member(cli):
    compile_("c", f"{KERNEL} void k(void) {{}}", "app.bc")
    tools.run("llvm-ar", "rcs", "lib.a", compile_("c", f"{EXPORT} int v;"))
    assert "v" not in really_exported("lto", "app.bc", "lib.a")
    assert "--whole-archive" in cli("check app.bc lib.a --need v --policy lto").findings["v"]["fix"]
    assert "v" in really_exported("lto", "app.bc", "--whole-archive", "lib.a")


def test_host_and_device_compiled_apart(cli):
    source = FIXTURES / "hip-basic/second.hip"
    compiler = ["clang", "-x", "hip", "--offload-arch=gfx90a", "-fgpu-rdc", *tools.BARE, "-emit-llvm", "-c", source]
    tools.run(*compiler, "--offload-device-only", "-cuid=one", "-o", "device.bc")
    tools.run(*compiler, "--offload-host-only", "-cuid=two", "-o", "host.bc")
    [(name, finding)] = cli("check device.bc host.bc").findings.items()
    assert "-cuid=" in finding["fix"]
    tools.run(*compiler, "--offload-device-only", "-cuid=two", "-o", "device.bc")
    assert name in really_exported("amdgpu-lto", "device.bc")


def test_a_twin_and_an_undefined_reference(cli):
    compile_("c", f"{EXPORT} int v;", "owner.bc")
    user = f"{{}} volatile int v; {KERNEL} void k(int *out) {{{{ *out = v; }}}}"
    compile_("c", user.format("static"))
    assert "extern declaration" in cli("check owner.bc unit.bc --need v --policy lto").findings["v"]["fix"]
    compile_("c", user.format(f"extern {EXPORT}"))
    assert "add the library" in cli("check unit.bc").findings["v"]["fix"]
    assert tools.link("unit.co", "unit.bc")[0] == {"v"}
    assert cli("check owner.bc unit.bc --need v --strict").code == 0
    assert "v" in really_exported("amdgpu-lto", "owner.bc", "unit.bc")
