"""OpenMP offload, from clang or flang, under libomptarget."""

from __future__ import annotations

from .producer import Compiler, Producer


class OpenMp(Producer):
    language = "openmp"
    title = "OpenMP"
    compiler = Compiler.CLANG

    on_lost_kernel = '"Failed to load kernel {}"; the program crashes when it reaches that target region'
    on_lost_variable = '"Failed to load symbol {}"; the program carries on and may compute wrong results'
    on_no_code_for_gpu = "target regions run on the host with no message, or fail under OMP_TARGET_OFFLOAD=mandatory"
    on_no_device_code = "the program crashes or falls back to the host at its first target region"
    on_size_mismatch = '"size mismatch ({device} != {host})", then {lookup_fails}'

    to_say_more = "OMP_TARGET_OFFLOAD=mandatory shows a fall back to the host"
    has_kernel_environments = True

    amd_runtimes = ("libomptarget", "rocm")
    uses_hip = False
    skips_gpus_without_code = True
    needs_amdgpu_metadata = False  # It resolves only the kernels that have offload entries.

    def refuses_size(self, host: int, device: int) -> bool:
        return device != host  # plugins-nextgen/{amdgpu,cuda}/src/rtl.cpp


OPENMP = OpenMp()
