"""Why a need does not resolve in compiled code, where no pass has left a record."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property

from ...gpus.triples import family
from ...model import Need
from ...producers.producer import Compiler
from ...programs.images import CompiledImage
from ..faults import Fault
from ..fixes import Advice
from ..rule import CompiledCase
from .causes import absent, missing, not_exported, on_some_targets, wrong_kind
from .nearest import NameIndex

_INTERNAL_LINKAGE = r"_Z(?:N\w{1,200}?)?L\d+\w+"


class ObservedCauses:
    def __init__(self, case: CompiledCase) -> None:
        self._case, self._image, self._exports = case, case.image, case.image.exports
        self._fat = case.build.fat_binary_of[case.image]
        self._is_nvccs = self._fat.compiler is Compiler.NVCC and family(case.image.triple) == "nvptx"

    @cached_property
    def _index(self) -> NameIndex:
        # A name that serves another need is not suggested as a misspelling of this one.
        return NameIndex(self._exports.names() - {need.symbol for need in self._case.needs})

    def explain(self, need: Need) -> Fault:
        exports, name = self._exports, need.symbol
        if self._image.is_indexed and name not in exports.local and name not in exports.unlisted:
            return missing(self._in_library(need), "install the index and all its code objects from one build")
        if name in exports.unlisted and need.kind != "variable":
            cause = "it is exported, but HIP finds only the kernels that the metadata note lists"
            return missing(cause, "add it to amdhsa.kernels in the .amdgpu_metadata block")
        return wrong_kind(exports, need) or (self._local(need) if name in exports.local else self._absent(need))

    def _absent(self, need: Need) -> Fault:
        image = self._image
        others = (other for other in self._fat.images if isinstance(other, CompiledImage))
        siblings = (other for other in others if other.inputs == image.inputs and other.arch != image.arch)
        if having := [other.target for other in siblings if other.exports.resolves(need)]:
            if fault := self._from_generic_build(having):
                return fault
            fault = on_some_targets(having, image.triple)
            if self._is_nvccs or self._case.build.sources_of(image):
                return fault
            return fault._replace(fixes=(f"{Advice.GUARD}. If there is no such #if, {Advice.ADD_OBJECTS}",))
        if need.kind == "variable" and re.fullmatch(_INTERNAL_LINKAGE, need.symbol) and not self._is_nvccs:
            cause = (
                "it has internal linkage, and clang folds such a variable away if it is const, but still registers it"
            )
            return missing(cause, "remove const from its definition; used and extern do not help")
        for_nvcc = (
            f"look for an #if on __CUDA_ARCH__ that leaves it out for {image.arch}, and build with a -gencode that "
            "passes it; under -rdc, look for an nvlink option that drops it"
        )
        fix = for_nvcc if self._is_nvccs else Advice.ADD_OBJECTS
        return absent(self._index, need, "the compiled image has no such symbol", fix)

    def _from_generic_build(self, having: Sequence[str]) -> Fault | None:
        """The runtime prefers a GPU's own image, which has only the files that were compiled for that very GPU."""
        image = self._image
        if not all(target in image.code.gpu.facts.also for target in having) or family(image.triple) != "amdgpu":
            return None
        cause = f"only the image for {having[0]} has it, and the runtime prefers the one for {image.target}"
        return missing(cause, f"compile every source file with the same --offload-arch, such as {having[0]} alone")

    def _in_library(self, need: Need) -> str:
        image = self._image
        if need.role != "indexed":
            library = self._case.build.program_of[image]
            return f"no code object for {image.arch} in {library} has it; one of them was not installed, or is stale"
        file = image.origin if self._exports.lack else image.inputs[0]
        lack = self._exports.lack or "has no such kernel, so it is from another build than the index"
        return f"the loader searches {file}{f' on {image.arch}' if image.arch else ''}, and that file {lack}"

    def _local(self, need: Need) -> Fault:
        exports = self._exports
        kind = exports.local[need.symbol]
        if exports.finds_locals and kind == "variable" and need.kind != "kernel":
            cause = "it is local. The driver still finds it, but LLVM may have assumed that the host never uses it"
            return not_exported(cause, Advice.LOCAL)._replace(severity="warning")
        if family(exports.triple) != "nvptx" and "kernel" in (kind, need.kind):
            cause = "the kernel is a local symbol. No compiler makes it one, so a version script or --exclude-libs did"
            return not_exported(cause, Advice.VERSION_SCRIPT)
        if self._is_nvccs:
            return not_exported("the image has it only as a local symbol", Advice.LOCAL)
        cause = "the image has it only as a local symbol: it is static or hidden, or it was internalized"
        return not_exported(cause, Advice.ADD_OBJECTS)
