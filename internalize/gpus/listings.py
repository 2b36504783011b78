"""Reads GPUs and releases from the output of rocminfo, amd-smi, rocm-smi, nvidia-smi and offload-arch.

People paste it cut down by grep, behind prefixes, and several tools in one file. So each pattern finds one fact
anywhere in a line, and the lists that the patterns give are then reconciled.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from .machine import unknown_product
from .parse import product_in
from .processors import PROCESSORS, amd_gpu
from .runtimes import Release, cuda_of_driver
from .targets import Gpu
from .visibility import VARIABLES, Device

_GFX = r"gfx[0-9a-f]{3,5}(?:-strict)?(?![-\w])(?::(?:sramecc|xnack)[-+])*"
_PREFIX = r"^(?:[^\n]{0,120}?(?:[\]:|>]|\dZ|\d:\d\d(?:\.\d+)?))??[ \t]*"
_VALUE = r"""["' \t]*:["' \t]*"""
_NOT_A_GPU = r"(?i)ryzen|epyc|intel|xeon|processor|\bcpu\b|\bcore\b|\baie\b|^n/a$"
COLOUR = r"(?:\x1b|\\033|\\u001b|\^\[|#033|#x1[bB])(?:\[[0-9;?]*[A-Za-z]|\([A-B])"


class MachineListing(NamedTuple):
    devices: list[Device]
    releases: list[Release]
    variables: dict[str, str]
    failure: str = ""
    """What a driver that did not start has said."""


def _gfx(name: str) -> str | None:
    """Some releases of rocm-smi write the step as two decimal digits: gfx9010 for gfx90a."""
    if name.partition(":")[0] not in PROCESSORS and (match := re.fullmatch(r"gfx(9|1\d)(\d)([01]\d)", name)):
        return amd_gpu(*map(int, match.groups()))
    return None if name == "gfx000" else name


def _sm(capability: str) -> str | None:
    return name if (name := f"sm_{capability.replace('.', '')}") in PROCESSORS else None


def _product(name: str) -> str | None:
    return None if re.search(_NOT_A_GPU, name) else product_in(name) or f"?{name}"


# For each vendor, the most exact first. A processor that starts with ? is a product that is not known.
_SOURCES: dict[str, list[tuple[str, Callable[[str], str | None]]]] = {
    "amd": [
        (rf"\bName:[ \t]+amdgcn-amd-amdhsa--({_GFX})", _gfx),
        (rf"{_PREFIX}amdgcn-amd-amdhsa--({_GFX})[ \t]*$", _gfx),
        (rf"\bName:[ \t]+({_GFX})", _gfx),
        (rf"(?i:target_graphics_version){_VALUE}({_GFX})", _gfx),
        (rf"GFX Version{_VALUE}({_GFX})", _gfx),
        (rf"gcnArchName[ \t:='\"]+({_GFX})", _gfx),
        (rf"{_PREFIX}({_GFX})[ \t]*$", _gfx),
        (rf"\bcompute=({_GFX})", _gfx),  # ollama
        (rf"\bDevice \d+: [^\n,]{{0,80}}, ({_GFX}) \(0x", _gfx),  # ggml
        (
            rf"^(?:GPU models and configuration: *)?(?:GPU \d+: )?[^\n:(]{{0,80}} \(({_GFX})\)[ \t]*$",
            _gfx,
        ),  # collect_env
        (rf"(?i:market_name){_VALUE}([^\n\"]*[^\s\"])", _product),
        (rf"(?:Marketing Name|Card [Ss]eries){_VALUE}([^\n\"]*[^\s\"])", _product),
        (r"\| [0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d +([^|\n]*[^|\s]) *\|", _product),
    ],
    "nvidia": [
        (rf"(?:{_PREFIX}|, ?)(\d\d?\.\d)[ \t]*(?:,|$)", _sm),
        (rf"{_PREFIX}(sm_\d{{2,3}})[af]?[ \t]*$", str),
        (r"CUDA Capability Major/Minor version number: +(\d\d?\.\d)", _sm),  # deviceQuery
        (r"\bDevice \d+: (?:NVIDIA|Tesla|Quadro)[^\n,]{0,80}, compute capability (\d\d?\.\d)", _sm),  # ggml
        (r"(?i:library=cuda)\b[^\n]{0,80}? compute=(\d\d?\.\d)", _sm),  # ollama
        (
            r"\| +\d+  +((?:NVIDIA|Tesla|GeForce|Quadro|GRID|TITAN|Orin|[A-Z]\d)[^|\n]*?) +(?:On|Off|N/A|WDDM|TCC) *\|",
            _product,
        ),
        (r"(?:\bGPU \d+: |Product Name +: )((?:NVIDIA|Tesla|GeForce|Quadro|Orin)[^(\n]*)", _product),
        (rf"{_PREFIX}(?:\d+, )?((?:NVIDIA|Tesla|GeForce|Quadro) [^,:|\n]*)(?:,|$)", _product),
    ],
}
_LONE = (_SOURCES["amd"][1], _SOURCES["amd"][6], _SOURCES["nvidia"][1])
"""A target alone on a line, which in a log may as well be one that the program was built for."""
_RELEASES = {
    "rocm": rf"(?i:(?:ROCm|HIP(?: runtime)?)[ _]version){_VALUE}(\d+\.\d+)",
    "cuda": r"CUDA (?:UMD )?Version *: *(\d+\.\d+)",
}
_DRIVER_SAYS = r"(?:CUDA Driver Version / Runtime Version +|(?i:library=cuda)\b[^\n]{0,200}? driver=)(\d+\.\d+)"
_BEFORE_DRIVER = r"(?:(?:Driver|KMD) Version|Nvidia driver version) *: *|NVIDIA-SMI |, ?|^"
_DRIVER = rf"(?:{_BEFORE_DRIVER})(\d{{3}})\.\d{{2,3}}(?:\.\d+)?[ \t]*(?:[,|]|  |$)"
_SETTING = re.compile(r"(?:\s*\d+: )?(?:export |declare -x )?(?!gcnArchName|time=\d)([A-Za-z_][\w%()]*)=(.*)")
"""`srun --label` starts each line with a number."""
_QUOTED_FIELD = r"""(?m)(?:^|(?<=,)|(?<=, ))"([^",\n]*)"(?=,|[ \t]*$)"""
_CSV_TITLE = r"\bcompute_cap\b|\b(?:NVIDIA|Tesla|GeForce|Quadro|Orin)\b[^\n]*,"


@cache
def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.M)


def _listed(text: str, sources: Iterable[tuple[str, Callable[[str], str | None]]]) -> list[str]:
    """The most exact list. A longer one shows that it was cut short, and adds what it lacks."""
    names: list[str] = []
    for pattern, read in sources:
        found = [name for match in _pattern(pattern).findall(text) if (name := read(match.strip()))]
        if len(found) > len(names):
            have = {Gpu.of(name).processor for name in set(names)}
            new = [name for name in found if Gpu.of(name).processor not in have]
            names += sorted(new, key=lambda name: bool(names) and name[0] == "?")[: len(found) - len(names)]
    return names


def _devices(text: str, names: list[str], vendor: str) -> Iterator[Device]:
    uuids = re.findall(r"Uuid: +(GPU-\w+)" if vendor == "amd" else r"\b(GPU-\w{8}-[-\w]+)", text)
    nodes = re.findall(r"\bNode: +(\d+)\s(?:[^\n]*\n)?[^\n]*Device Type: +GPU", text)
    for at, name in enumerate(names):
        uuid = uuids[at] if len(uuids) == len(names) else ""
        gpu = unknown_product(vendor, name[1:]) if name[0] == "?" else Gpu.of(name)
        yield Device(gpu, uuid, int(nodes[at]) if len(nodes) == len(names) else None)


def read_listing(text: str, *, is_log: bool = False) -> MachineListing:
    text = re.sub(COLOUR, "", text).replace("\xa0", " ")
    text, variables = (text, _in_a_log(text)) if is_log else _without_environment(text)
    text = re.sub(_QUOTED_FIELD, r"\1", _without_cpus(text))
    sources = _sources_for(text, is_log)
    devices = [d for vendor in sources for d in _devices(text, _listed(text, sources[vendor]), vendor)]
    releases = _releases(text, is_log)
    if (rocm := re.search(r"rocm[-/](\d+\.\d+)", variables.get("ROCM_PATH", ""))) and "rocm" not in dict(releases):
        releases.append(Release.of(f"rocm-{rocm[1]}"))
    return MachineListing(devices, releases, _as_they_act(variables, text, len(devices)))


def _without_environment(text: str) -> tuple[str, dict[str, str]]:
    """Takes out comments and what `env` or `export` printed. Only a whole line sets a variable."""
    variables, lines, in_function = {}, [], False
    for line in text.split("\n"):
        setting = _SETTING.fullmatch(line)
        if in_function or (setting and setting[2].startswith("() {")):
            in_function = not re.fullmatch(r"(?:\d+: )?\}\s*", line)
        elif setting:
            variables[setting[1]] = re.sub(r"""\A(["'])(.*)\1\s*\Z""", r"\2", setting[2])
        elif not re.match(r"\s*#", line):
            lines.append(line)
    return "\n".join(lines), variables


def _without_cpus(text: str) -> str:
    """rocminfo gives each agent's type, whatever its name is."""
    agents = re.split(r"(?m)(?=^[^\n]{0,120}?\bAgent \d+\s*$)", text) if "Device Type" in text else [text]
    is_cpu = re.compile(r"Device Type: +(?!GPU)\w").search
    return "".join(
        a.replace("Marketing Name", "") if is_cpu(a) and not re.search("Type: +GPU", a) else a for a in agents
    )


def _in_a_log(text: str) -> dict[str, str]:
    """A job's script may echo a whole command line."""
    return dict(re.findall(rf"""\b({VARIABLES})=["']?([-\w.,]*)""", text))


def _sources_for(text: str, is_log: bool) -> dict[str, list[tuple[str, Callable[[str], str | None]]]]:
    """In a log, a lone number or product name is too weak a sign of a GPU."""
    sources = dict(_SOURCES)
    if not re.search(_CSV_TITLE, text) and (is_log or re.search(r"[^\d.,\s]", text)):
        sources["nvidia"] = sources["nvidia"][1:]
    if is_log:
        sources["nvidia"] = [source for source in sources["nvidia"][:-1] if source not in _LONE]
        sources["amd"] = [source for source in sources["amd"] if source not in _LONE]
    return sources


def _as_they_act(every: dict[str, str], text: str, gpus: int) -> dict[str, str]:
    variables = {name: value for name, value in every.items() if re.fullmatch(f"{VARIABLES}|LD_LIBRARY_PATH", name)}
    if re.search(r"XNACK enabled: +YES", text):
        variables.setdefault("HSA_XNACK", "1")
    is_rocminfo = _pattern(_SOURCES["amd"][0][0]).search(text)
    if is_rocminfo and gpus == len(variables.get("ROCR_VISIBLE_DEVICES", "").split(",")):
        variables.pop("ROCR_VISIBLE_DEVICES", None)  # rocminfo has applied it already.
    return variables


def _releases(text: str, is_log: bool) -> list[Release]:
    rocm, cuda = (re.findall(_RELEASES[runtime], text) for runtime in ("rocm", "cuda"))
    if is_log and not re.search(r"Driver Version|NVIDIA-SMI", text):
        cuda = []  # That is the toolkit's version.
    cuda = cuda or re.findall(_DRIVER_SAYS, text)
    if is_log and not rocm and len(installed := set(re.findall(r"/opt/rocm-(\d+\.\d+)[\w.]*/lib\b", text))) == 1:
        rocm = list(installed)
    releases = [Release.of(f"{runtime}-{v}") for runtime, found in (("rocm", rocm), ("cuda", cuda)) for v in found]
    if not cuda:
        releases += filter(None, (cuda_of_driver(int(major)) for major in _pattern(_DRIVER).findall(text)))
    return list(dict.fromkeys(releases))
