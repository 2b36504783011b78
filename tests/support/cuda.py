"""Asks a real CUDA driver what it finds, on a GPU of compute capability 9.0.

python -m tests.support.cuda > fixtures/cuda-driver/observed.json

The tests build the same files with nvcc, and hold the product to the recorded answers. They need no GPU.
"""

import ctypes
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[2] / "fixtures/cuda-driver"
NAMES = re.findall(r"(?m)^\..* (\w+_\w+)[;(]", (SOURCES / "names.ptx").read_text())
SM80, SM90 = (f"-gencode arch=compute_{n},code=sm_{n}" for n in (80, 90))
PTX80 = "-gencode arch=compute_80,code=compute_80"
CALL = "{ call helper, (); ret; }"

MODULES = {
    "called-extern.ptx": f".extern .func helper();\n.visible .entry k() {CALL}",
    "unused-extern.ptx": ".extern .func helper();\n.extern .global .u32 v;\n.visible .entry k() { ret; }",
    "extern-variable.ptx": ".extern .global .u32 v;\n.visible .entry k() { st.global.u32 [v], 1; ret; }",
    "extern-in-dead-function.ptx": f".extern .func helper();\n.func dead() {CALL}\n.visible .entry k() {{ ret; }}",
    "extern-in-visible-function.ptx": f".extern .func helper();\n.visible .func f() {CALL}\n.visible .entry k() {{}}",
    "extern-in-other-kernel.ptx": f".extern .func helper();\n.visible .entry j() {CALL}\n.visible .entry k() {{}}",
    "system-call.ptx": ".extern .func free(.param .b64 p);\n.visible .entry k() { .param .b64 p; call free, (p); }",
    "dynamic-shared.ptx": ".extern .shared .b8 s[];\n.visible .entry k() { st.shared.u8 [s], 1; ret; }",
}
PROGRAMS = {
    # The options for nvcc, and a name to change in the cubins and not in the host code.
    "healthy": (SM90, None),
    "kernel-absent": (SM90, "_Z6secondv"),
    "variable-absent": (SM90, "table"),
    "kernel-only-in-ptx": (f"{SM90} {PTX80}", "_Z6secondv"),
    "smaller-variable": (f"{SM90} -DSMALLER", None),
    "other-gpu": (SM80, None),
    "other-gpu-with-ptx": (f"{SM80} {PTX80}", None),
    "rdc": (f"-rdc=true {SM90}", None),
    "rdc-other-gpu": (f"-rdc=true {SM80}", None),
    "rdc-other-gpu-with-ptx": (f"-rdc=true {SM80} {PTX80}", None),
    "rdc-kernel-dropped": (f"-rdc=true {SM90} {PTX80} -Xnvlink --kernels-used=first", None),
    "rdc-linked-for-other-gpu": (f"-dc {SM80} {SM90} program.cu && nvcc {SM80} program.o", None),
}


def sh(command):
    return subprocess.run(command, shell=True, check=True, capture_output=True, text=True).stdout


def build_modules():
    """Returns each file, and the names to look up in it."""
    shutil.copytree(SOURCES, ".", dirs_exist_ok=True)
    sh("ptxas -arch=sm_90 names.ptx -o names.cubin")
    sh("nvcc -arch=sm_90 -cubin program.cu -o nvcc.cubin")
    for name, text in MODULES.items():
        Path(name).write_text(f".version 8.0\n.target sm_90\n.address_size 64\n{text}\n")
    files = dict.fromkeys(("names.ptx", "names.cubin"), NAMES)
    return {**files, "nvcc.cubin": ["table"], **{name: ["k"] for name in MODULES}}


def build_program(name):
    options, victim = PROGRAMS[name]
    shutil.copy(SOURCES / "program.cu", ".")
    sh(f"nvcc --no-compress {options} {'' if '&&' in options else 'program.cu'} -o {name}")
    if victim:
        data = Path(name).read_bytes()
        for cubin in re.finditer(rb"\x7fELF.{14}\xbe\0.{20}(.{8}).{12}(..)", data, re.S):
            end = cubin.start() + int.from_bytes(cubin[1], "little") + 64 * int.from_bytes(cubin[2], "little")
            renamed = data[cubin.start() : end].replace(victim.encode(), victim[:-1].encode() + b"X")
            data = data[: cubin.start()] + renamed + data[end:]
        Path(name).write_bytes(data)
    return name


def look_up(driver, file, names):
    """What each name is found as, or the error of the load."""
    module, found, text = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_char_p()
    if error := driver.cuModuleLoad(ctypes.byref(module), file.encode()):
        driver.cuGetErrorName(error, ctypes.byref(text))
        return text.value.decode()

    def kind(name):
        if driver.cuModuleGetFunction(ctypes.byref(found), module, name) == 0:
            return "kernel"
        return "variable" if driver.cuModuleGetGlobal_v2(ctypes.byref(found), None, module, name) == 0 else None

    return {name: kind(name.encode()) for name in names}


def observe():
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    driver.cuCtxSetCurrent(context)
    return {
        "gpu": sh("nvidia-smi --query-gpu=name,driver_version --format=csv,noheader").strip(),
        "nvcc": re.search(r"V([\d.]+)", sh("nvcc --version"))[1],
        "modules": {file: look_up(driver, file, names) for file, names in build_modules().items()},
        "programs": {n: dict(map(str.split, sh(f"./{build_program(n)}").splitlines())) for n in PROGRAMS},
    }


if __name__ == "__main__":
    import contextlib

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        json.dump(observe(), sys.stdout, indent=1)
    print()
