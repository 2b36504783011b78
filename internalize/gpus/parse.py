"""GPUs as people, build tools and vendors write them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from ..base.tables import read_table
from ..errors import UsageError
from .processors import MODES, PROCESSORS, intel_gpu
from .targets import Gpu

_TYPED_SM = r"(?:sm_?|(compute)_?)?(\d{1,2})\.?(\d[af]?)(\+ptx|-real|-virtual)?"
_TRIPLE_PREFIX = r".*?(?:amdhsa|nvidia-cuda)-(?:unknown)?-?|\A(?:amd|nvidia|intel)_gpu_"
_AROUND_A_PRODUCT = (
    r"amd|nvidia|instinct|radeon|geforce|tesla|jetson|agx|nx|ai|pro|ti|super|laptop|gpu|graphics|generation|blackwell"
    r"|\d+gb|hbm\w*|pcie|sxm\d?|nvl|oam|vf|accelerator"
)
_BRANDS = {"amd": {"radeon", "instinct"}, "nvidia": {"geforce", "quadro", "tesla"}}
_LONGEST_PRODUCT = 4


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", text.lower())


@cache
def _products() -> dict[str, str]:
    named = ((name, row.name) for row in PROCESSORS.values() for name in row.products)
    more = ((name, row["name"]) for row in read_table(__file__, "products.txt") for name in row["products"].split(", "))
    spelled = ((" ".join(_words(name)), processor) for name, processor in (*more, *named))
    short = (
        (key, name)
        for full, name in spelled
        for key in (full, re.sub(r"^r(?:x|tx) (?=\d{4}\b)|^quadro (?=[kmp]\d{3})", "", full))
    )
    return {key.replace(" ", ""): name for key, name in short}


def product_in(name: str) -> str | None:
    """The processor of a product such as `NVIDIA A100-SXM4-80GB`. The longest name in the text counts."""
    words = _words(name)
    spans = ("".join(words[at : at + size]) for size in range(_LONGEST_PRODUCT, 0, -1) for at in range(len(words)))
    found = (_products()[span] for span in spans if span in _products() and not span.isdigit())
    # Both vendors have sold an 840M.
    vendors = {vendor for vendor, brands in _BRANDS.items() if brands.intersection(words)} or _BRANDS
    return next((name for name in found if PROCESSORS[name].vendor in (*vendors, "intel")), None)


def _product_at_start(words: list[str]) -> tuple[str, int] | None:
    """The processor of the longest product name, and how many words it takes."""
    found: dict[str, int] = {}
    for size in range(1, 2 * _LONGEST_PRODUCT):
        span = _words(" ".join(words[:size]))
        for key in ("".join(span), "".join(word for word in span if not re.fullmatch(_AROUND_A_PRODUCT, word))):
            if key in _products():
                found.setdefault(key, size)
    return (_products()[longest], found[longest]) if (longest := max(found, key=len, default="")) else None


def _without_products(text: str) -> Iterator[str]:
    words, has_product = text.split(), product_in(text) is not None
    while words:
        name, size = _product_at_start(words) or (words[0], 1)
        if not (has_product and re.fullmatch(_AROUND_A_PRODUCT, name)):
            yield name
        del words[:size]


def as_required(text: str) -> list[str]:
    """Reads a list such as `GFX90A;gfx1100`, `80-real`, `8.0 9.0+PTX` or `MI250X,RX 7900 XTX`, for `Gpu.of`."""
    targets = []
    for word in (word for piece in re.split(r"[,;]", text.lower()) for word in _without_products(piece)):
        word = re.sub(r"amdgpu(\d+)\.(\w+)", r"gfx\1\2", re.sub(_TRIPLE_PREFIX, "", word, count=1))
        intel = intel_gpu(re.sub(r"(?<=\d)_(?=\d)", ".", word.replace("-", "_")))
        if sm := re.fullmatch(_TYPED_SM, word):
            real, virtual = f"sm_{sm[2]}{sm[3]}", f"compute_{sm[2]}{sm[3]}"
            kinds = {"+ptx": [real, virtual], "-real": [f"{real}-real"], "-virtual": [virtual]}
            targets += kinds.get(sm[4], [virtual if sm[1] else real])
        elif family := [row.name for row in PROCESSORS.values() if intel in row.aliases]:
            targets += family
        elif word:
            targets.append(intel if Gpu(intel).facts.vendor == "intel" else word)
    return targets


def as_typed(text: str) -> list[str]:
    """The same list, where it names GPUs and asks for no one kind of code."""
    return list(dict.fromkeys(str(Gpu.of(name)._replace(takes="")) for name in as_required(text)))


def check_modes(flag: str, name: str) -> None:
    modes = Gpu.of(name).modes
    if any(mode[:-1] not in MODES or mode[-1] not in "+-" for mode in modes) or len({m[:-1] for m in modes}) < len(
        modes
    ):
        raise UsageError(f"{flag} {name}: a GPU has at most one of xnack+ and xnack-, and one of sramecc+ and sramecc-")


def unknown_gpu(flag: str, name: str, found: str) -> UsageError:
    import difflib

    known = {word.lower(): word for row in PROCESSORS.values() for word in (row.name, *row.products)}
    close = [known[word] for word in difflib.get_close_matches(Gpu.of(name).processor, known, n=3)]
    nearest = f" (the nearest: {', '.join(close)})" if close else ""
    return UsageError(f"{flag} {name}: no such processor is known{nearest}, and the inputs have {found or 'no image'}")
