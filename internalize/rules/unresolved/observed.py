"""Why a need does not resolve in finished code, where no pass has left a record."""

from __future__ import annotations

from functools import cached_property

from ...gpus.triples import family
from ...model import Need
from ...programs.images import CompiledImage
from ..rule import CompiledCase
from . import fixes
from .causes import Cause, missing, on_some_targets, wrong_kind
from .fixes import Fix
from .nearest import NameIndex


class ObservedCauses:
    def __init__(self, case: CompiledCase) -> None:
        self._case = case
        self._exports = case.image.exports
        self._is_nvccs = (
            case.build.fat_binary_of[case.image].compiler == "nvcc" and family(case.image.triple) == "nvptx"
        )

    @cached_property
    def _index(self) -> NameIndex:
        # A name that serves another need is not suggested as a misspelling of this one.
        return NameIndex(self._exports.names() - {need.symbol for need in self._case.needs})

    def explain(self, need: Need) -> Cause:
        exports, image = self._exports, self._case.image
        if image.is_indexed and need.symbol not in exports.local and need.symbol not in exports.unlisted:
            return Cause("missing", self._in_library(need), "install the index and all its code objects from one build")
        if need.symbol in exports.unlisted and need.kind != "variable":
            cause = "it is exported, but HIP finds only the kernels that the metadata note lists"
            return Cause("missing", cause, "add it to amdhsa.kernels in the .amdgpu_metadata block")
        if found := wrong_kind(exports, need):
            return found
        if need.symbol in exports.local:
            return self._local(need)
        siblings = self._case.build.fat_binary_of[image].images
        others = (other for other in siblings if isinstance(other, CompiledImage) and other.inputs == image.inputs)
        if having := [other.target for other in others if other.arch != image.arch and other.exports.resolves(need)]:
            found = on_some_targets(having, image.triple)
            if self._is_nvccs or self._case.build.sources_of(image):
                return found
            return found._replace(fix=f"{found.fix}. If there is no such #if, {Fix.UNKNOWN_LOSS}")
        fix = fixes.for_nvcc(image.arch) if self._is_nvccs else Fix.UNKNOWN_LOSS
        return missing(self._index, need, "the finished image has no such symbol", fix)

    def _in_library(self, need: Need) -> str:
        image = self._case.image
        if need.role != "indexed":
            library = self._case.build.program_of[image]
            return f"no code object for {image.arch} in {library} has it; one of them was not installed, or is stale"
        file = image.origin if self._exports.lack else image.inputs[0]
        fault = self._exports.lack or "has no such kernel, so it is from another build than the index"
        return f"the loader searches {file}{f' on {image.arch}' * bool(image.arch)}, and that file {fault}"

    def _local(self, need: Need) -> Cause:
        exports = self._exports
        kind = exports.local[need.symbol]
        if exports.finds_locals and kind == "variable" and need.kind != "kernel":
            cause = "it is local. The driver still finds it, but LLVM may have assumed that the host never uses it"
            return Cause("not-exported", cause, Fix.LOCAL, certain=False)
        if family(exports.triple) != "nvptx" and "kernel" in (kind, need.kind):
            cause = "the kernel is a local symbol. No compiler makes it one, so a version script or --exclude-libs did"
            return Cause("not-exported", cause, Fix.VERSION_SCRIPT)
        if self._is_nvccs:
            return Cause("not-exported", "the image has it only as a local symbol", Fix.LOCAL)
        cause = "the image has it only as a local symbol: it is static or hidden, or it was internalized"
        return Cause("not-exported", cause, Fix.UNKNOWN_LOSS)
