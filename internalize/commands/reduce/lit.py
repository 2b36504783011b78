"""Writes a reduced link as a test for LLVM's lit, with the real tools' commands for each policy."""

from __future__ import annotations

import re
import shlex
import textwrap
from collections.abc import Iterator, Sequence

from ...base.names import encode, printable
from ...gpus.triples import family
from ...policy.policies import AMDGPU_FLAG, BUILT_IN
from ...programs.links import DeviceLink
from ...simulation.pipeline import Pipeline
from .search import Outcome, Source


def why_not_real(pipeline: Pipeline, link: DeviceLink) -> str | None:
    """Why LLVM's tools cannot run a policy."""
    asked = (
        BUILT_IN["amdgpu" if pipeline.uses_flag else "generic"].predicates if "internalize" in pipeline.stages else ()
    )
    if pipeline.builtin_predicates or set(pipeline.predicates) != set(asked):
        return f"LLVM has no {pipeline.policy.name} yet"
    if family(link.triple) not in ("amdgpu", "cpu") and not {"lto-link", "thin-link"}.isdisjoint(pipeline.stages):
        return f"ld.lld cannot run {pipeline.policy.name} for {link.triple}"
    return None


def lit_test(
    sources: Sequence[Source], symbol: str, link: DeviceLink, halves: Sequence[tuple[Pipeline, Outcome, str]]
) -> str:
    """Each half is a policy, what it makes of the symbol, and why."""
    is_split = len(sources) > 1
    names = [source.name(at) for at, source in enumerate(sources)]
    paths = {f"%t/{name}" if is_split else "%s": source for name, source in zip(names, sources, strict=True)}
    lines = ["; RUN: rm -rf %t && " + ("split-file %s %t" if is_split else "mkdir %t")]
    for pipeline, outcome, reason in halves:
        prefix, verb = ("KEPT", "exports") if outcome.is_exported else ("LOST", "loses")
        lines += ("", _comment(f"{pipeline.policy.name} {verb} {symbol}: {reason}."))
        *steps, listing = _commands(pipeline, link, paths)
        steps.append(f"{listing} | FileCheck --allow-empty --check-prefix={prefix} %s")
        if obstacle := why_not_real(pipeline, link):
            lines += (_comment(f"{obstacle}, so this half is not run. It would be"), *(f";   {step}" for step in steps))
        else:
            lines += (f"; RUN: {step}" for step in steps)
        lines.append(f"; {prefix}{'' if outcome.is_exported else '-NOT'}: {{{{^{_pattern(symbol)}$}}}}")
    lines += ("; END.", "")  # lit reads no command from the IR below.
    for name, source in zip(names, sources, strict=True):
        lines += (*([f";--- {name}"] if is_split else []), source.text)
    return "\n".join(lines)


def _comment(text: str) -> str:
    """A space keeps lit and FileCheck from taking a symbol's name for a directive."""
    lines = textwrap.wrap(
        re.sub(
            r"(?:RUN|END|KEPT|LOST|XFAIL|REQUIRES|SUPPORTED|DEFINE|RETRIES)[-\w]*(?=[:.])", r"\g<0> ", printable(text)
        ),
        110,
        break_on_hyphens=False,
    )
    return "\n".join(f"; {line}" for line in lines)


def _pattern(symbol: str) -> str:
    """For FileCheck's POSIX regular expressions."""
    characters = (chr(byte) for byte in encode(symbol))
    return "".join(
        c if re.fullmatch(r"\w", c, re.A) else f"[{c}]" if " " <= c <= "~" and c != "^" else "." for c in characters
    )


def _word(text: str) -> str:
    return shlex.quote(printable(text)).replace("%", "%%")


def _commands(pipeline: Pipeline, link: DeviceLink, paths: dict[str, Source]) -> Iterator[str]:
    """The last one lists the exported names."""
    processor = _word(link.arch.partition(":")[0]) if link.arch else "gfx90a" if family(link.triple) == "amdgpu" else ""
    cpu = [f"mcpu={processor}"] if processor else []
    builtins = [path for path, source in paths.items() if source.is_builtin]
    files = []
    for number, path in enumerate((path for path, source in paths.items() if not source.is_builtin), 1):
        steps = [f"llvm-link --only-needed --internalize {path} {' '.join(builtins)}"] if builtins else []
        steps.append(" ".join(("opt", *_compile_options(pipeline, cpu), *([] if steps else [path]))))
        files.append(f"%t/{number}.bc")
        yield f"{' | '.join(steps)} -o {files[-1]}"
    if "llvm-link" in pipeline.stages:
        kept = (f"-internalize-public-api-list={_word(pattern)}" for pattern in pipeline.api_list.patterns)
        steps = [f"llvm-link {' '.join(files)}"] if len(files) > 1 else []
        steps.append(" ".join(("opt -passes=internalize,globaldce", *kept, *([] if steps else files))))
        files = ["%t/linked.bc"]
        yield f"{' | '.join(steps)} -o {files[0]}"
    yield from _link(pipeline, link, files, cpu)


def _compile_options(pipeline: Pipeline, cpu: Sequence[str]) -> list[str]:
    if pipeline.policy.flag_pipeline not in ("default", "pre-link"):
        return ["-module-summary"] if "thin-link" in pipeline.policy.stages else []
    passes = "default" if pipeline.policy.flag_pipeline == "default" else "lto-pre-link"
    return [f"-passes='{passes}<O{pipeline.opt_level}>'", *(f"-{option}" for option in cpu), AMDGPU_FLAG]


def _link(pipeline: Pipeline, link: DeviceLink, files: Sequence[str], cpu: Sequence[str]) -> Iterator[str]:
    names = "llvm-nm --defined-only --format=just-symbols"
    if family(link.triple) not in ("amdgpu", "cpu"):  # There is no linker for these, and visibility means nothing.
        yield f"{names} --extern-only {' '.join(files)}"
        return
    options = [f"--lto-O{pipeline.opt_level}", *(f"-plugin-opt={option}" for option in cpu)]
    if {"lto-link", "thin-link"}.isdisjoint(pipeline.policy.stages):
        llc = " ".join(("llc -filetype=obj -relocation-model=pic", *(f"-{option}" for option in cpu)))
        yield from (f"{llc} {file} -o {file}.o" for file in files)
        files, options = [f"{file}.o" for file in files], []
    elif pipeline.policy.flag_pipeline in ("lto", "thinlto"):
        options.append(f"-plugin-opt={AMDGPU_FLAG}")
    yield " ".join(("ld.lld -shared", *options, *files, "-o %t/image"))
    yield f"{names} --dynamic %t/image"
