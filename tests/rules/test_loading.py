"""Sizes, PTX externs, the metadata note and shared libraries, each judged by the real tool."""

import os
import shutil
import subprocess
from pathlib import Path

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from internalize.containers.objects.elf import Elf
from internalize.containers.reader import map_file
from internalize.device import amdgpu_metadata
from internalize.ir.reader import read_all
from internalize.ir.sizes import sizes
from internalize.options import Limits
from tests.support import cases, samples, tools
from tests.support.paths import GRID, HIP

TYPES = st.recursive(
    st.sampled_from(["i1", "i8", "i24", "i64", "half", "double", "ptr", "ptr addrspace(3)", "<3 x float>", "%pair"]),
    lambda inner: (
        st.builds("[{} x {}]".format, st.integers(1, 5), inner)
        | st.builds(
            lambda form, fields: form % ", ".join(fields),
            st.sampled_from(["{ %s }", "<{ %s }>"]),
            st.lists(inner, min_size=1, max_size=3),
        )
    ),
    max_leaves=5,
)


@tools.needs_llvm()
@settings(max_examples=12)
@given(st.lists(TYPES | st.sampled_from(["i32", "[7 x double]"]), min_size=1, max_size=8))
def test_a_variables_size_is_the_one_that_llc_gives_it(tmp_path, types):
    body = "".join(f"@v{at} = addrspace(1) global {text} zeroinitializer\n" for at, text in enumerate(types))
    path = samples.device(tmp_path / "a.ll", "%pair = type { i8, i64 }\n" + body)
    tools.run("llc", "-mcpu=gfx90a", "-filetype=obj", path, "-o", tmp_path / "a.o")
    rows = map(str.split, tools.run("llvm-nm", "--format=posix", tmp_path / "a.o").stdout.splitlines())
    real = {name: int(size, 16) for name, _, _, size in rows}
    [unit] = read_all([(path, Path(path).read_text())], Limits(), 1)
    variables = list(unit.outline.symbols.values())
    assert sizes(variables, Limits()) == [real[variable.name] for variable in variables]


@tools.needs_llvm()
@pytest.mark.parametrize(
    "triple", ["amdgcn-amd-amdhsa", "nvptx64-nvidia-cuda", "nvptx-nvidia-cuda", "i686-linux", "x86_64-linux", "r600"]
)
def test_a_pointers_size_is_the_one_that_opt_gives_it(triple, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    size = "i64 ptrtoint (ptr getelementptr ([3 x ptr], ptr null, i32 1) to i64)"
    body = f'target triple = "{triple}"\n@v = global [3 x ptr] zeroinitializer\ndefine i64 @f() {{\nret {size}\n}}\n'
    Path("a.ll").write_text(body)
    folded = tools.run("opt", "-S", "-passes=instcombine", "a.ll").stdout
    [unit] = read_all([("a.ll", folded)], Limits(), 1)
    [ours] = sizes([unit.outline.symbols["v"]], Limits())
    assert f"ret i64 {ours}\n" in folded


@tools.needs_llvm()
def test_a_vtables_entry_is_compared_with_one_pointer(cli):
    Path("v.cpp").write_text(
        "struct S { virtual int a() { return 1; } virtual int b() { return 2; } };\n"
        "int main() { S s, *p = &s; int r;\n#pragma omp target map(s) map(from: r)\nr = p->a();\nreturn r; }"
    )
    tools.run("clang++", "-fopenmp", "-fopenmp-version=52", "--offload-arch=gfx90a", *tools.BARE, "-w", "-c", "v.cpp")
    run = cli("check v.o --policy lto")
    [name] = [name for name in run.needs("host") if "_ZTV" in name]
    assert ("size-mismatch", name) not in run.rules
    assert "virtual functions" in cli("check v.o --policy amdgpu-lto").findings[name]["effect"]


CALL = "{ call helper, (); ret; }"
MODULES = {
    "called": f".extern .func helper();\n.visible .entry k() {CALL}",
    "only declared": ".extern .func helper();\n.visible .entry k() { ret; }",
    "called from dead code": f".extern .func helper();\n.func dead() {CALL}\n.visible .entry k() {{ ret; }}",
    "address taken": ".extern .func helper();\n.visible .global .u64 p = helper;\n.visible .entry k() {}",
    "weak": f".weak .func helper();\n.visible .entry k() {CALL}",
    "defined later": f".func helper();\n.visible .entry k() {CALL}\n.func helper() {{ ret; }}",
    "variable": ".extern .global .u32 v;\n.visible .entry k() { st.global.u32 [v], 1; ret; }",
    "system call": ".extern .func free(.param .b64 p);\n.visible .entry k() { .param .b64 p; call free, (p); }",
    "dynamic shared memory": ".extern .shared .b8 s[];\n.visible .entry k() { st.shared.u8 [s], 1; ret; }",
}


@tools.needs(shutil.which("ptxas"))
@pytest.mark.parametrize("body", MODULES.values(), ids=MODULES)
def test_an_extern_in_ptx_is_an_error_where_ptxas_refuses_it(cli, body):
    Path("k.ptx").write_text(f".version 8.0\n.target sm_90\n.address_size 64\n{body}\n")
    done = subprocess.run(["ptxas", "-arch=sm_90", "k.ptx"], capture_output=True, text=True)
    assert cli("check k.ptx --need k").code == bool(done.returncode)
    assert cli("check k.ptx --need k --strict").code == bool(done.stderr)


@tools.needs(shutil.which("nvcc"))
def test_an_extern_in_the_ptx_of_an_rdc_object_is_left_to_the_device_link(cli):
    Path("a.cu").write_text("__device__ int helper(); __global__ void k(int *p) { *p = helper(); }")
    cases.sh("nvcc -arch=sm_80 -dc a.cu")
    assert cli("check a.o --strict").code == 0


def test_the_quick_reading_of_a_metadata_note_agrees_with_the_full_one():
    [note] = [contents for _, kind, contents in Elf(map_file(HIP / "main.gfx90a.co")).notes() if kind == 32]
    assert amdgpu_metadata.as_llvm_writes_them(note) == amdgpu_metadata.parsed(note) != {}
    renamed = note.replace(b"never_launched", b"never_launcheD", 1)
    assert amdgpu_metadata.as_llvm_writes_them(renamed) is None


def test_hip_finds_only_the_kernels_that_the_note_lists(cli):
    data = (HIP / "app").read_bytes()
    Path("app").write_bytes(data.replace(b".name\xaenever_launched", b".name\xaenever_launcheD"))
    run = cli("check app")
    assert run.rules == {("missing", "never_launched")}
    assert "metadata note" in run.findings["never_launched"]["cause"]


LAYOUTS = {
    "rpath is inherited": ("-Wl,--disable-new-dtags,-rpath,'$ORIGIN/a:$ORIGIN/b'", "", ""),
    "runpath is not": ("-Wl,--enable-new-dtags,-rpath,'$ORIGIN/a:$ORIGIN/b'", "", ""),
    "a library's own runpath": ("-Wl,-rpath,'${ORIGIN}/a'", "-Wl,-rpath,'$ORIGIN/../c'", ""),
    "rpath before the environment": ("-Wl,--disable-new-dtags,-rpath,'$ORIGIN/a:$ORIGIN/b'", "", "c"),
    "runpath after it": ("-Wl,-rpath,'$ORIGIN/a'", "-Wl,--enable-new-dtags,-rpath,'$ORIGIN/../b'", "c"),
    "another processor's is passed over": ("-Wl,-rpath,'$ORIGIN/a'", "-Wl,-rpath,'$ORIGIN/../arm:$ORIGIN/../b'", ""),
}


@tools.needs_llvm()
@pytest.mark.parametrize(("program", "library", "path"), LAYOUTS.values(), ids=LAYOUTS)
def test_libraries_are_found_where_the_dynamic_linker_finds_them(cli, monkeypatch, program, library, path):
    cases.sh(f"""
        mkdir a b c arm; echo 'int main() {{}}' > main.c
        for d in b c; do cp $FIXTURES/hip-basic/libtwo.22.so $d/libgpu.so; done
        cp $FIXTURES/hip-basic/libmain.aarch64.so arm/libgpu.so
        LINK="clang -fuse-ld=lld -Wl,--no-as-needed,--allow-shlib-undefined"
        $LINK -shared -x c /dev/null -Lb -lgpu {library} -o a/libmiddle.so
        $LINK main.c -La -lmiddle {program} -o app
    """)
    monkeypatch.setenv("LD_LIBRARY_PATH", path)
    listed = subprocess.run(["ldd", "./app"], capture_output=True, text=True).stdout
    real = next(line.split()[2] for line in listed.splitlines() if "libgpu" in line)
    run = cli("check app --with-libraries --exclude libtrace.so")
    checked = [os.path.realpath(item["path"]) for item in run.json["inputs"] if item["outcome"] == "checked"]
    assert (run.code, checked) == ((3, []) if real == "not" else (0, [os.path.realpath(real)]))
    if real == "not":
        assert "libgpu.so, which cannot be found" in run.err
        assert cli("check app --with-libraries --exclude libtrace.so -L b").code == 0


def test_findings_with_one_cause_and_fix_are_one_block(cli):
    lost = cli("check", GRID / "app-flag").lost
    for format in ("text", "markdown"):
        text = cli.text(f"check --format {format}", GRID / "app-flag").out.replace("\\", "")
        assert text.count("the compiled image has no such symbol") == 1
        assert [name for name in lost if name not in text] == []


@pytest.mark.parametrize("length", [1, 28, 29, 31, 32, 252, 253, 255, 256, 70_000])
def test_the_quick_reading_takes_a_name_of_any_length(length):
    name = "k" * length
    note = msgpack.packb({"amdhsa.kernels": [{".args": [{".name": "a"}], ".name": name, ".symbol": f"{name}.kd"}]})
    assert amdgpu_metadata.as_llvm_writes_them(note) == amdgpu_metadata.parsed(note) == {name: name}
