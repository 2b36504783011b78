"""The options that are known to change neither the inputs of the device link nor what it exports."""

from __future__ import annotations

import re

TAKES_A_VALUE = re.compile(
    r"-(?:[IDUxmzBh]|M[FTQ]|include|isystem|idirafter|iquote|isysroot|-sysroot|Xclang|Xarch_host|Xassembler|Xpreprocessor"
    r"|Xcuda-ptxas|Xcuda-fatbinary|Xcompiler|rpath(?:-link)?|soname|dynamic-linker|plugin(?:-opt)?|dumpdir|resource-dir"
    r"|-version-script|Map|flavor|gencode|target|module-dir|J|-param)"
)
_OF_THE_COMPILER = r"""(?:pic|PIC|pie|PIE|plt|common|exceptions|cxx-exceptions|rtti|builtin\S*|inline\S*
    |omit-frame-pointer
    |strict-\S+|fast-math|finite-math-only|math-errno|unsafe-math-optimizations|fp-\S+|signed-\S+|unsigned-char|approx-func
    |reciprocal-math|associative-math|trapping-math|honor-\S+|denormal-\S+|cx-\S+|complex-\S+|unroll\S*|vectorize|slp-vectorize
    |tree-\S+|(?:function|data)-sections|stack-\S+|cf-protection\S*|color-diagnostics|diagnostics-\S+|caret-diagnostics
    |visibility\S*|semantic-interposition|(?:asynchronous-)?unwind-tables|wrapv|trapv|permissive|(?:file|debug|macro)-\S+
    |standalone-debug|limit-debug-info|time-(?:trace|report)\S*|message-length=\d+|error-limit=\d+|template-\S+|constexpr-\S+
    |sized-deallocation|ms-extensions|use-ld=\S+|use-cuid=\S+|align-\S+|addrsig|pch-\S+|merge-all-constants|rtlib-\S+
    |delete-null-pointer-checks|optimize-sibling-calls|gnu\S*|default-\S+|(?:free|fixed)-form|save-optimization-record\S*
    |lto(?:=\w+)?|lto-(?:jobs|partitions)=\d+|offload-lto(?:=\w+)?|offload-(?:uniform-block|via-llvm)|(?:gpu|cuda)-\S+|hip-\S+
    |i?openmp(?:-?simd)?|openmp=\w+|openmp-(?!target-jit)\S+|sycl|sycl-(?!link|host-compiler|allow-device-image|remove)\S+)"""
_OF_THE_DRIVER = re.compile(
    rf"""-f(?:no-)?{_OF_THE_COMPILER}|-(?:[DUIWRJB]|O|g|M|m(?!l(?:ink|lvm))|std|-std|isystem|x|pedantic|-driver-mode|-sysroot|Qunused
      |-?(?:no-)?static|-?(?:no-)?shared|-?save-temps|-?(?:rt|unwind|std)lib|-gcc-|-ld-path|-target=|-?resource-dir|-verbose
      |-(?:rocm|hip|cuda)-(?:path|version|device-lib)|-libomptarget-|-cuda-gpu-arch|-amdgpu-target|-(?:no-)?cuda-include-ptx|cuid=
      |-(?:no-)?offload-(?:arch|new-driver|link\Z|compress|targets|jobs|add-rpath|inc)|-(?:no-)?offloadlib|-hip-link|-?no-hip-rt
      |no(?:gpu|std|default|start|libc)|no-canonical-prefixes|-no-default-config|-(?:start|end)-no-unused|qopenmp).*
    |-(?:w|v|s|\#\#\#|pipe|pthreads?|(?:no-)?pie|rdynamic|cpp)""",
    re.X | re.S,
)
_OF_THE_HOST_LINKER = re.compile(
    r"""--?(?:[mzhEsSxXvtM()]|O\d|z\S+|R\S*|rpath\S*|soname\S*|Map=\S*|(?:start|end)-group|Bsymbolic\S*|version-script=\S*|pie|shared
    |(?:no-)?(?:as-needed|undefined|gc-sections|export-dynamic|demangle|fatal-warnings|relax|undefined-version|keep-memory
      |allow-shlib-undefined|copy-dt-needed-entries|eh-frame-hdr|color-diagnostics|rosegment|pie)
    |(?:en|dis)able-new-dtags|strip-\w+|discard-\w+|warn-\S+|print-\S+|trace\S*|verbose|sort-\S+|icf=\w+|gdb-index|threads\S*
    |(?:[mzh]|build-id|hash-style|dependency-file|dynamic-l\w+|exclude-libs|export-dynamic-symbol|compress-debug-sections
      |unresolved-symbols|error-limit|pack-dyn-relocs|plugin\S*|lto-\S+|thinlto-\S+|out-implib|sysroot|flavor)(?:=.*)?)""",
    re.X | re.S,
)
_OF_THE_WRAPPER = re.compile(
    r"--?(?:host-triple|linker-path|cuda-path|should-extract|compress\S*|save-temps|wrapper-\S+|sysroot|device-debug)(?:=.*)?"
)


def to_the_driver(option: str) -> bool:
    return bool(_OF_THE_DRIVER.fullmatch(option))


def to_the_host_linker(option: str) -> bool:
    return bool(_OF_THE_HOST_LINKER.fullmatch(option) or _OF_THE_WRAPPER.fullmatch(option))
