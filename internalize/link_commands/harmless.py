"""The options that are known to change neither the inputs of the device link nor what it exports."""

from __future__ import annotations

import re

TAKES_A_VALUE = re.compile(
    r"-(?:[IDUxmzBh]|M[FTQ]|include|isystem|idirafter|iquote|isysroot|-sysroot|Xclang|Xarch_host|Xassembler|Xpreprocessor"
    r"|Xcuda-ptxas|Xcuda-fatbinary|Xcompiler|rpath(?:-link)?|soname|dynamic-linker|plugin(?:-opt)?|dumpdir|resource-dir"
    r"|-version-script|Map|flavor|gencode|target|module-dir|J|-param)"
)
# clang hands the device link only a fixed list of options (LinkerWrapper::ConstructJob). So any -f option is
# harmless unless it is about offloading, LTO, or code that is loaded into the compiler.
_OF_THE_COMPILER = r"""(?:(?!offload|openmp|iopenmp|sycl|lto|thinlto|unified-lto|pass-plugin|plugin|embed)\S+
    |lto(?:=\w+)?|lto-(?:jobs|partitions)=\d+|offload-lto(?:=\w+)?|offload-(?:uniform-block|via-llvm)
    |i?openmp(?:-?simd)?|openmp=\w+|openmp-(?!target-jit)\S+|sycl|sycl-(?!link|host-compiler|allow-device-image|remove)\S+)"""
_OF_THE_DRIVER = re.compile(
    rf"""-f(?:no-)?+{_OF_THE_COMPILER}|-(?:[DUIWRJB]|O|g|M|m(?!l(?:ink|lvm))|std|-std|isystem|x|pedantic|-driver-mode|-sysroot|Qunused
      |-?(?:no-)?static|-?(?:no-)?shared|-?save-temps|-?(?:rt|unwind|std)lib|-gcc-|-ld-path|-target=|-?resource-dir|-verbose
      |-(?:rocm|hip|cuda)-(?:path|version|device-lib)|-libomptarget-|-cuda-gpu-arch|-amdgpu-target|-(?:no-)?cuda-include-ptx|cuid=
      |-(?:no-)?offload-(?:arch|new-driver|link\Z|compress|targets|jobs|add-rpath|inc)|-(?:no-)?offloadlib|-hip-link|-?no-hip-rt
      |no(?:gpu|std|default|start|libc)|no-canonical-prefixes|-no-default-config|-(?:start|end)-no-unused|qopenmp).*
    |-(?:w|v|s|\#\#\#|pipe|pthreads?|pg?|-?coverage|ansi|(?:no-)?pie|rdynamic|cpp)""",
    re.X | re.S,
)
_OF_THE_HOST_LINKER = re.compile(
    r"""--?(?:[mzhEsSxXvtM()]|O\d|z\S+|R\S*|rpath\S*|soname\S*|Map=\S*|(?:start|end)-group|Bsymbolic\S*|version-script=\S*|pie|shared
    |(?:no-)?(?:as-needed|undefined|gc-sections|export-dynamic|demangle|fatal-warnings|relax|undefined-version|keep-memory
      |allow-shlib-undefined|copy-dt-needed-entries|eh-frame-hdr|color-diagnostics|rosegment|pie)
    |(?:en|dis)able-(?:new-dtags|linker-version)|[nq]|nmagic|cref|stats|emit-relocs|default-symver|no-dynamic-linker
    |allow-multiple-definition|reduce-memory-overheads|no-warn\S*|time-trace\S*|strip-\w+|discard-\w+|warn-\S+|print-\S+|trace\S*|verbose|sort-\S+|icf=\w+|gdb-index|threads\S*
    |(?:[mzh]|build-id|hash-style|dependency-file|dynamic-l\w+|exclude-libs|export-dynamic-symbol|compress-debug-sections
      |unresolved-symbols|error-limit|pack-dyn-relocs|plugin\S*|lto-\S+|thinlto-\S+|out-implib|sysroot|flavor
      |e|entry|init|fini|wrap|defsym|image-base|audit|package-metadata|orphan-handling|why-\w+)(?:=.*)?)""",
    re.X | re.S,
)
_OF_THE_WRAPPER = re.compile(
    r"--?(?:host-triple|linker-path|cuda-path|should-extract|compress\S*|save-temps|wrapper-\S+|sysroot|device-debug)(?:=.*)?"
)


def to_the_driver(option: str) -> bool:
    return bool(_OF_THE_DRIVER.fullmatch(option))


def to_the_host_linker(option: str) -> bool:
    return bool(_OF_THE_HOST_LINKER.fullmatch(option) or _OF_THE_WRAPPER.fullmatch(option))
