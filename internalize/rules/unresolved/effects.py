"""What the program does when a look-up fails."""

from __future__ import annotations

from ...model import Need

_BY_ROLE = {
    "indirect": "libomptarget cannot build its table of indirect calls, and the image fails to load",
    "vtable": "libomptarget cannot map the class's virtual functions, and the image fails to load",
    "rpc-client": "no message; no RPC server starts, so device printf, malloc and host calls hang or do nothing",
    "device-environment": "no message; the device number, debug settings and indirect call table are never set",
    "kernel-environment": "no message; the kernel runs with a default configuration, not the one it was compiled for",
    "indexed": 'the library fails when it picks this kernel, with "named symbol not found" or "no such file"',
    "profile": "no message; the device's profile may be missing or incomplete",
    "structors": "no message; global constructors or destructors do not run",
}
_BY_LANGUAGE = {
    ("openmp", "variable"): '"Failed to load symbol {}"; the program carries on and may compute wrong results',
    ("openmp", "kernel"): '"Failed to load kernel {}"; the program crashes when it reaches that target region',
    ("hip", "variable"): '"Cannot create GlobalVar Obj for symbol: {}"; the program aborts at its first use',
    ("hip", "kernel"): '"Cannot find Symbol with name: {}"; the program aborts at its first launch',
    ("cuda", "variable"): '"named symbol not found" from the first call that uses the variable',
    ("cuda", "kernel"): '"named symbol not found" from the first launch',
    ("sycl", "variable"): "the first copy to or from this device_global fails with a not-found error",
    ("sycl", "kernel"): '"No kernel named {} was found" when it is submitted',
}


def effect_of(need: Need) -> str:
    if need.role in _BY_ROLE:
        return _BY_ROLE[need.role]
    return _BY_LANGUAGE.get((need.language, need.kind), 'the look-up fails with "symbol not found"').format(need.symbol)
