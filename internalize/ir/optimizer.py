"""LLVM's own optimizer, run on the model up to the points where real pipelines count uses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ..base.names import decode
from ..base.worker import isolated
from ..containers.objects.elf import SHF_ALLOC, SHF_EXECINSTR, Elf
from ..containers.reader import Bytes
from ..errors import InputError
from ..model import Module, NestedPath
from ..options import Limits
from . import llvm
from .pipelines import EARLY, IRRELEVANT, LATE, LDS_LOWERING, optimize
from .scanner import scan
from .syntax import escape_stray_bytes
from .writer import print_parts, rejoined

_CRASHED = (
    "the optimizer in llvmlite stopped on this IR. It is built with assertions that a release of LLVM does not have, "
    "so the real build may be fine; check the linked program instead"
)


class Optimizer(NamedTuple):
    """Each method returns the module after one stretch of a real pipeline at -O`level`."""

    level: int
    arch: str
    limits: Limits

    def early(self, module: Module) -> Module:
        """default<On> up to the AMDGPU flag's Internalize."""
        return self._run(module, partial(self._dump_before_internalize, module.name))

    def default(self, module: Module) -> Module:
        return self._run(module, partial(self._pipeline, IRRELEVANT))

    def openmp_only(self, module: Module) -> Module:
        """All that changes code before Internalize in lto<O1> and thinlto<On>."""
        if "openmp" not in module.flags:
            return module
        return self._run(module, partial(self._pipeline, EARLY | LATE | {"globaldce"}))

    def lto(self, module: Module) -> Module:
        has_lds = "openmp" in module.flags or any(symbol.is_shared_memory for symbol in module.symbols.values())
        # The attributor is slow, and comes after the flag's Internalize.
        return self._lto(module, {"amdgpu-attributor", *(() if has_lds else LDS_LOWERING)})

    def quick_lto(self, module: Module) -> Module:
        """Without the passes that are quadratic in the number of kernels, so it may leave more uses."""
        return self._lto(module, {"openmp-opt", "openmp-opt-cgscc", *LDS_LOWERING, *IRRELEVANT})

    def _lto(self, module: Module, off: set[str]) -> Module:
        def run(ir: llvm.LLVMModule) -> str:
            llvm.set_options("-opt-disable=" + ",".join(sorted(off)))
            llvm.run_pipeline(ir, f"lto<O{self.level}>", self.arch, self.level)
            return llvm.print_last(ir)

        return self._run(module, run)

    def approximate_lto(self, module: Module) -> Module:
        """lto<O2> and lto<O3> from single passes. They inline before simplifying, and run GlobalOpt only in between."""
        from . import lto

        arch, level = self.arch, self.level
        inlined = isolated(module.name, lambda: lto.inline(_materialize(module), arch, level), self.limits, _CRASHED)
        return self._rescan(module, lambda: lto.simplify(inlined, module.name, arch, level))

    def global_dce(self, module: Module) -> Module:
        def run(ir: llvm.LLVMModule) -> str:
            llvm.run_passes(ir, ["globaldce"])
            return llvm.print_last(ir)

        return self._run(module, run)

    def _run(self, module: Module, step: Callable[[llvm.LLVMModule], str]) -> Module:
        return self._rescan(module, lambda: step(_materialize(module)))

    def _rescan(self, module: Module, work: Callable[[], str]) -> Module:
        result = scan(isolated(module.name, work, self.limits, _CRASHED), module.name)
        old = module.symbols
        symbols = {
            name: new._replace(unit=old[name].unit, source_name=old[name].source_name) if name in old else new
            for name, new in result.symbols.items()
        }
        return replace(module, symbols=symbols, comdats=result.comdats, partial=False)

    def _pipeline(self, off: frozenset[str], ir: llvm.LLVMModule) -> str:
        optimize(ir, self.arch, self.level, (), off)
        return llvm.print_last(ir)

    def _dump_before_internalize(self, origin: str, ir: llvm.LLVMModule) -> str:
        """LLVM dumps the module at the first pass that it skips: the printf binding, just before ours."""
        import tempfile

        ir.triple = ir.triple or "amdgcn-amd-amdhsa"
        with tempfile.TemporaryFile() as dump:
            llvm.set_options("-amdgpu-internalize-symbols", f"-opt-bisect-print-ir-path=/dev/fd/{dump.fileno()}")
            optimize(ir, self.arch, self.level, (), LATE)
            llvm.keep_until_exit(ir)
            dump.seek(0)
            if text := dump.read():
                return escape_stray_bytes(decode(text))
        raise InputError(origin, "this llvmlite's pipeline did not stop before the Internalize pass")


def _materialize(module: Module) -> llvm.LLVMModule:
    parts = print_parts(module)
    if len(parts) > 1:
        parts = print_parts(rejoined(module, scan(llvm.to_text(llvm.link(parts, module.name)), module.name)))
    return llvm.parse(parts[0], module.name)


def serialize(module: Module, limits: Limits, *, bitcode: bool) -> bytes:
    """The module as a file that has passed LLVM's verifier."""

    def run() -> bytes:
        ir = _materialize(module)
        llvm.run_passes(ir, ["strip-dead-prototypes"])  # Those that stand in for deleted symbols in metadata.
        llvm.verify(ir, module.name)
        return bytes(ir.as_bitcode()) if bitcode else llvm.to_text(ir).encode()

    return isolated(module.name, run, limits)


def optimized(module: Module, arch: str) -> bytes:
    """Its bitcode after default<O2>. This and the next belong in a worker."""
    ir = _materialize(module)
    llvm.run_default_pipeline(ir, arch, 2)
    return llvm.last_bitcode(ir)


def loaded_size(bitcode: bytes, arch: str) -> tuple[int, int]:
    """The bytes of code and of data that the loader maps."""
    file = Elf(Bytes(llvm.emit_object(llvm.parse(bitcode, ""), arch, 2), NestedPath("")))
    loaded = [section for section in file.sections if section.sh_flags & SHF_ALLOC]
    code = sum(section.sh_size for section in loaded if section.sh_flags & SHF_EXECINSTR)
    return code, sum(section.sh_size for section in loaded) - code


def compile_to_object(module: Module, limits: Limits) -> bytes:
    """For host IR whose data is easier to follow once it is laid out. The object is only ever read."""
    return isolated(module.name, lambda: llvm.emit_object(_materialize(module)), limits)
