"""Work is shared between code objects whose names are the same. What differs between them must still show."""

from pathlib import Path

from internalize.containers.reader import Bytes
from internalize.device import amdgpu
from internalize.model import NestedPath
from tests.support import tools

pytestmark = tools.needs_llvm()


def built(gpu, length=4, visibility="protected"):
    source = f'__attribute__((visibility("{visibility}"))) int table[{length}] = {{1}};\n'
    Path("k.c").write_text(source + "__attribute__((amdgpu_kernel)) void k(int i) { table[i]++; }\n")
    tools.run("clang", "--target=amdgcn-amd-amdhsa", f"-mcpu={gpu}", "-nogpulib", "k.c", "-o", "k.co")
    return Path("k.co").read_bytes()


def read(code):
    return amdgpu.read(Bytes(code, NestedPath("k.co")))


def test_each_keeps_its_own_sizes_and_visibility(cli):
    images = [read(built("gfx90a")), read(built("gfx942", 8)), read(built("gfx1100", visibility="hidden"))]
    assert [image.sizes.get("table") for image in images] == [16, 32, None]
    assert [image.local.get("table") for image in images] == [None, None, "variable"]


def test_each_keeps_its_own_metadata(cli):
    sound = built("gfx90a")
    renamed = sound.replace(b"\xa5.name\xa1k", b"\xa5.name\xa1x")
    assert [read(code).unlisted for code in (sound, renamed, sound)] == [set(), {"k"}, set()]
    assert [read(code).kernels for code in (sound, renamed, sound)] == [{"k"}, {"k", "x"}, {"k"}]
