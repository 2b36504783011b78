"""CUDA, from nvcc or clang."""

from __future__ import annotations

from .producer import Producer


class Cuda(Producer):
    language = "cuda"
    title = "CUDA"
    vendor = "nvidia"
    families = ("nvptx", "")

    on_lost_kernel = '"named symbol not found" from the first launch'
    on_lost_variable = '"named symbol not found" from the first call that uses the variable'
    on_no_code_for_gpu = '"no kernel image is available for execution on the device"'
    on_no_device_code = "the program does not load, or the first launch fails"

    has_own_device_link = True
    may_link_runtime_statically = True


CUDA = Cuda()
