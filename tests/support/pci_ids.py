"""The GPUs that the PCI ID repository names, each with the processor of its chip."""

import re
from pathlib import Path

PCI_IDS = Path("/usr/share/misc/pci.ids")
CHIPS = {
    "GM10[78]": "sm_50", "GM20[046]": "sm_52", "GP100": "sm_60", "GP10[24678]": "sm_61", "GV100": "sm_70",
    "TU1[01]\\d": "sm_75", "GA100": "sm_80", "GA10[2-7]": "sm_86", "AD10\\d": "sm_89", "GH100": "sm_90",
    "GB10[02]": "sm_100", "GB110": "sm_103", "GB20[2-7]": "sm_120", "Navi 10": "gfx1010", "Navi 12": "gfx1011",
    "Navi 14": "gfx1012", "Navi 21": "gfx1030", "Navi 22": "gfx1031", "Navi 23": "gfx1032", "Navi 24": "gfx1034",
    "Navi 31": "gfx1100", "Navi 32": "gfx1101", "Navi 33": "gfx1102", "Navi 44": "gfx1200", "Navi 48": "gfx1201",
    "Arcturus": "gfx908", "Aldebaran": "gfx90a", "Rembrandt": "gfx1035", "Phoenix": "gfx1103", "Strix Halo": "gfx1151",
    "Strix$": "gfx1150", "Krackan$": "gfx1152",
}  # fmt: skip


def products(path=PCI_IDS):
    """Names that are sold on chips of two generations are left out."""
    found = {}
    for chip, names in re.findall(r"(?m)^\t[0-9a-f]{4}  ([^\[\n]*) \[([^\]]*)\]", path.read_text(errors="replace")):
        processor = next((name for pattern, name in CHIPS.items() if re.match(pattern, chip)), None)
        if processor and "Audio" not in chip:
            found.setdefault(names, set()).add(processor)
    return {name: min(processors) for name, processors in found.items() if len(processors) == 1}
