"""SYCL, from Intel's compiler. On AMD's GPUs it loads its images through HIP's module interface."""

from __future__ import annotations

from ..facts.releases import LlvmRelease
from .producer import Compiler, Producer


class Sycl(Producer):
    language = "sycl"
    title = "SYCL"
    compiler = Compiler.ICPX

    on_lost_kernel = '"No kernel named {} was found" when it is submitted'
    on_lost_variable = "the first copy to or from this device_global fails with a not-found error"

    host_object_lists_names = False
    driver_adds_libraries = True
    # The driver adds the flag itself, and ignores -Xoffload-linker.
    to_drop_flag = "link with -mllvm {flag}=false"
    can_keep_against_flag = False

    def driver_passes_flag(self, *, is_bundled: bool, release: LlvmRelease) -> bool:
        return True


SYCL = Sycl()
