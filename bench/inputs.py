"""The benchmark's inputs: two 8 MB programs over libclc, and families of generated ones."""

import random
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

from field.corpus import Wheel
from tests.pretend_gpu.programs import rocminfo

LLVM = Path("/usr/lib/llvm-22/bin")
LIBCLC = Path("/usr/lib/clc/amdgcn-amd-amdhsa.bc")
ROCSPARSE = Path("/usr/lib/x86_64-linux-gnu/librocsparse.so.0")
TRIPLE = 'target triple = "amdgcn-amd-amdhsa"\n'
KERNELS = 200
ROOT = Path(__file__).resolve().parents[1]
GRID = ROOT / "fixtures/openmp-grid-points"
SHIPPED = {
    "warp.so": Wheel("warp-lang==1.19.0"),
    "libtorch_cuda.so": Wheel("torch==2.14.1"),
    "libxgboost.so": Wheel("xgboost==3.4.1"),
}
LLVM_19 = Path("/usr/lib/llvm-19/bin")
OPENMP_19 = [
    LLVM_19 / "clang", "-O2", "-w", "-fopenmp", "--offload-arch=gfx90a", "-Lomp/usr/lib/llvm-19/lib",
    "--rocm-device-lib-path=/usr/lib/x86_64-linux-gnu/amdgcn/bitcode",
]  # fmt: skip
RUNTIME_19 = "omp/usr/lib/llvm-19/lib/libomptarget.devicertl.a"

_LOOP = """
#pragma omp declare target
double scale_NAME = 2;
#pragma omp end declare target
void run_NAME(double *a, int n) {
#pragma omp target teams distribute parallel for map(a[:n])
  for (int i = 0; i < n; i++) a[i] *= scale_NAME;
}
"""
_ONE_ARGUMENT = re.compile(
    r"(?m)^define (?!internal)[^@\n]*? (float|double|<4 x float>|<2 x double>) @(_Z\w+)\(\1 [^,()]*%\w+\)"
)


def large_programs(folder):
    """Each kernel reads a variable and calls into libclc, and one variable beside it is unused.

    In pinned.bc the variables are externally_initialized, as HIP's are, so no verdict needs the
    optimizer. In plain.bc they are not, as with OpenMP, and the AMDGPU flag loses the unused ones.
    """
    library = subprocess.run([LLVM / "llvm-dis", LIBCLC, "-o", "-"], check=True, capture_output=True, text=True).stdout
    callees = random.Random(1).sample(_ONE_ARGUMENT.findall(library), KERNELS)
    for name, marker in (("pinned", "externally_initialized"), ("plain", "")):
        lines = re.findall(r"(?m)^target .*", library)
        for n, (shape, callee) in enumerate(callees):
            lines += (
                f"@used_{n} = protected addrspace(1) {marker} global {shape} zeroinitializer",
                f"@unused_{n} = protected addrspace(1) {marker} global i32 0",
                f"declare {shape} @{callee}({shape})",
                f"define protected amdgpu_kernel void @kernel_{n}(ptr addrspace(1) %out) {{",
                f"  %x = load {shape}, ptr addrspace(1) @used_{n}",
                f"  %y = call {shape} @{callee}({shape} %x)",
                f"  store {shape} %y, ptr addrspace(1) %out\n  ret void\n}}",
            )
        command = [LLVM / "llvm-link", "-", LIBCLC, "-o", folder / f"{name}.bc"]
        subprocess.run(command, input="\n".join(lines), text=True, check=True)
    names = (f"{kind}_{n}\n" for n in range(KERNELS) for kind in ("kernel", "used", "unused"))
    (folder / "needs.txt").write_text("".join(names))


def corpus(folder, count):
    """Small independent programs, each with some kernels and some unused variables."""
    (folder / "corpus").mkdir()
    numbers = random.Random(1)
    for n in range(count):
        ir = TRIPLE + "".join(map(_kernel, range(numbers.randint(1, 12)))) + _variables(numbers.randrange(4))
        subprocess.run([LLVM / "opt", "-o", folder / f"corpus/{n}.bc"], input=ir, text=True, check=True)


def shipped_libraries(folder, cache):
    for name, wheel in SHIPPED.items():
        with zipfile.ZipFile(wheel.download(cache)) as archive:
            [member] = (member for member in archive.infolist() if member.filename.endswith(f"/{name}"))
            member.filename = name
            archive.extract(member, folder)


def openmp_loop(folder):
    """LLVM 19's OpenMP runtime is only unpacked, since it cannot be installed beside 22's."""
    unpack = 'apt-get download -qq libomp-19-dev libomp5-19 && for deb in *.deb; do dpkg -x "$deb" omp; done'
    subprocess.run(unpack, shell=True, cwd=folder, check=True, capture_output=True)
    loop = "#pragma omp target teams distribute parallel for map(from: a)\nfor (int i = 0; i < 64; i++) a[i] = i;"
    (folder / "loop.c").write_text(f"int main(void) {{\nint a[64];\n{loop}\nreturn a[1] - 1;\n}}\n")
    subprocess.run([*OPENMP_19, "-c", "loop.c"], cwd=folder, check=True)


def openmp_programs(folder, programs, objects):
    """Compiles programs whose objects each have a loop, and writes their link commands to links.txt."""
    if not (folder / "omp").exists():
        openmp_loop(folder)
    commands = []
    for program in range(programs):
        names = [f"p{program}_{n}" for n in range(objects)]
        for name in names:
            main = "int main(void) { return 0; }" if name == names[0] else ""
            (folder / f"{name}.c").write_text(_LOOP.replace("NAME", name) + main)
        subprocess.run([*OPENMP_19, "-c", *(f"{name}.c" for name in names)], cwd=folder, check=True)
        commands.append([*map(str, OPENMP_19), *(f"{name}.o" for name in names), "-o", f"program{program}"])
    (folder / "links.txt").write_text("".join(f"{shlex.join(command)}\n" for command in commands))


def torch_environment(folder, cache):
    """A stock PyTorch, an H100, and what torchvision prints on a V100."""
    if not (venv := cache.resolve() / "torch-venv").exists():
        subprocess.run([sys.executable, "-m", "venv", partial := venv.with_suffix(".partial")], check=True)
        subprocess.run([partial / "bin/pip", "install", "-q", "torch==2.14.1", "torchvision==0.29.1"], check=True)
        partial.rename(venv)
    (folder / "venv").symlink_to(venv)
    (folder / "h100.txt").write_text("NVIDIA H100 80GB HBM3, 9.0, 580.65.06\n")
    [frame] = venv.glob("lib/*/site-packages/torchvision/ops/boxes.py")
    (folder / "v100.log").write_text(
        f'GPU 0: Tesla V100-SXM2-16GB\nTraceback (most recent call last):\n  File "{frame}", line 48, in nms\n'
        "torch.AcceleratorError: CUDA error: no kernel image is available for execution on the device\n"
    )


def _kernel(n):
    return (
        f"@value_{n} = protected addrspace(1) global i32 0\n"
        f"define protected amdgpu_kernel void @kernel_{n}() {{\n"
        f"  store i32 1, ptr addrspace(1) @value_{n}\n  ret void\n}}\n"
    )


def _variables(count):
    return "".join(
        f"@_ZN6solver{len(str(n)) + 6}table_{n}E = protected addrspace(1) global i32 0\n" for n in range(count)
    )


def _write(folder, ir, needs=()):
    (folder / "device.ll").write_text(TRIPLE + ir)
    (folder / "needs.txt").write_text("".join(f"{name}\n" for name in needs))
    return ["device.ll", "--need-file", "needs.txt"] if needs else ["device.ll"]


# Each family writes an input of the given size, and returns the command and its expected exit status.
def symbols(folder, count):
    return ["symbols", *_write(folder, "".join(map(_kernel, range(count // 2))))], 0


def units(folder, count):
    for n in range(count):
        (folder / f"unit_{n}.ll").write_text(TRIPLE + _kernel(n))
    return ["check", ".", "--need", "value_0"], 0


def lost_needs(folder, count):
    ir = _variables(count)
    return ["check", *_write(folder, ir, re.findall(r"@(\w+)", ir))], 1


def missing_names(folder, count):
    ir = _variables(count)
    return ["check", *_write(folder, ir, [name.replace("table", "tabel") for name in re.findall(r"@(\w+)", ir)])], 1


def call_chain(folder, count):
    calls = (f"define void @f{n}() {{\n  call void @f{n + 1}()\n  ret void\n}}\n" for n in range(count))
    inputs = _write(folder, "".join(calls) + f"define void @f{count}() {{\n  ret void\n}}\n")
    return ["why", f"f{count}", *inputs, "--policy", "generic", "--keep", "f0"], 0


def checked_chain(folder, count):
    calls = (f"define hidden void @f{n}() noinline {{\n  call void @f{n + 1}()\n  ret void\n}}\n" for n in range(count))
    ends = f"define hidden void @f{count}() {{\n  store volatile i32 1, ptr addrspace(1) @v\n  ret void\n}}\n"
    ends += "@v = protected addrspace(1) global i32 0\n"
    ends += "define protected amdgpu_kernel void @k() {\n  call void @f0()\n  ret void\n}\n"
    return ["check", *_write(folder, "".join(calls) + ends, ["v"])], 0


def findings_on_targets(folder, count):
    """The names and the targets both grow, and each name has a near miss on each target."""
    targets = (50, 52, 60, 61, 70, 75, 80, 86, 89, 90, 100, 120)[: int((count / 200) ** 0.5)]
    names = re.findall(r"@(\w+)", _variables(count // len(targets)))
    for sm in targets:
        variables = "".join(f".visible .global .u32 {name};\n" for name in names)
        (folder / f"{sm}.ptx").write_text(f".version 8.0\n.target sm_{sm}\n{variables}")
    (folder / "needs.txt").write_text("".join(f"{name.replace('table', 'tabel')}\n" for name in names))
    return ["check", ".", "--need-file", "needs.txt"], 1


def data_sections(folder, count):
    sections = "".join(f'.section .rodata.t{n},"a"\n.fill 64\n' for n in range(count))
    subprocess.run([LLVM / "llvm-mc", "-filetype=obj", "-o", folder / "a.o"], input=sections, text=True, check=True)
    return ["check", "a.o", GRID / "app-normal"], 0


def programs(folder, count):
    """Each is broken, and has its object beside it to explain why."""
    for n in range(count):
        (folder / str(n)).mkdir()
        for name in ("app-flag", "grid.22.o"):
            (folder / str(n) / name).write_bytes((GRID / name).read_bytes().replace(b"grid_points", b"grid_%06d" % n))
    return ["check", "."], 1


def unlinked(programs, objects):
    def family(folder, count):
        openmp_programs(folder, programs or count, objects or count)
        return ["check", "--link-command", "links.txt"], 0

    return family


def beside_an_archive(folder, count):
    """So many objects with a `main`, and as many members in an archive that any of them may link."""
    openmp_programs(folder, count, 2)
    members = sorted(folder.glob("p*_1.o"))
    subprocess.run([LLVM / "llvm-ar", "rcs", "libshared.a", *members], cwd=folder, check=True)
    return ["check", "libshared.a", *(path.name for path in sorted(folder.glob("p*_0.o")))], 0


def log_lines(folder, count):
    numbers = random.Random(1)
    lines = (f"[rank {numbers.randrange(64)}] check failed, residual {numbers.random():.6e}\n" for _ in range(count))
    (folder / "long.log").write_text("".join(lines) + (GRID / "run.log").read_text())
    return ["diagnose", "--log=long.log", GRID / "app-flag"], 1


def gpus(folder, count):
    (folder / "node.txt").write_text(rocminfo(["gfx90a:sramecc+:xnack-", "gfx1100"] * (count // 2)))
    return ["check", ROOT / "fixtures/hip-basic/app", "--machine=node.txt"], 0


FAMILIES = {
    "unlinked programs beside an archive (`check`)": (beside_an_archive, 10),
    "lines in a log (`diagnose`)": (log_lines, 200_000),
    "GPUs in a machine file (`check`)": (gpus, 2_000),
    "objects in one unlinked program (`check`)": (unlinked(1, None), 20),
    "unlinked programs (`check`)": (unlinked(None, 1), 5),
    "symbols (`symbols`)": (symbols, 5_000),
    "units (`check`)": (units, 100),
    "lost needs (`check`)": (lost_needs, 5_000),
    "missing names (`check`)": (missing_names, 2_000),
    "findings times targets (`check`)": (findings_on_targets, 3_200),
    "programs in a build folder (`check`)": (programs, 20),
    "data sections in one object (`check`)": (data_sections, 20_000),
    "calls in one chain (`why`)": (call_chain, 10_000),
    "calls in one chain (`check`)": (checked_chain, 10_000),
}
