"""Reads a report that `check`, `runs-on` or `symbols` saved as JSON, back into inspected programs."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from shlex import quote
from typing import Any, NamedTuple

from ...base.glob import GlobList
from ...base.textio import PathLike, open_binary, read_json, text_of
from ...containers.format import ContainerContext
from ...errors import InputError
from ...gpus.targets import CodeTarget
from ...inputs.machines import Deployment
from ...model import LookupScope, Need, NestedPath
from ...options import Options
from ...programs.fat_binaries import FatBinary, Program
from ...programs.images import DeviceImage
from ...resolution.table import InspectedProgram
from ...results import SCHEMA, SymbolResult
from ...rules.faults import Fault, FaultKind, Reach
from ...rules.inspection import Inspection, placed
from ...simulation.drivers import Choice

_KINDS = {kind.rule: kind for kind in reversed(FaultKind)}


class SavedReport(NamedTuple):
    programs: list[InspectedProgram]
    problems: list[str]
    inputs: int


@dataclass(frozen=True, eq=False, kw_only=True)
class SavedImage(DeviceImage):
    exported: frozenset[str] = frozenset()
    is_omitted: bool = False
    """The report was saved with --arch or --machine, and gives only this image's target."""

    @property
    def has_unknown_needs(self) -> bool:
        return self.is_omitted or bool(self.exported and not self.has_host)

    @property
    def is_empty(self) -> bool:
        return not self.is_omitted and super().is_empty

    def definitions(self) -> Collection[str]:
        return self.exported

    def other_names(self) -> Collection[str]:
        return ()


def is_saved_report(path: PathLike) -> bool:
    if not os.path.isfile(path):
        return False
    with open_binary(path) as file:
        return text_of(file.read(4096)).lstrip().startswith("{")


def read(path: PathLike, deployment: Deployment, options: Options) -> SavedReport:
    name = os.fspath(path)
    document: Any = read_json(path)
    try:
        _refuse_partial(document, name)
        _name_programs(document)
        problems = [problem["message"] for problem in document["problems"]]
        findings = [*document["findings"], *(item["finding"] for item in document.get("accepted", ()))]
        problems += (f"this release does not know its rule {f['rule']}" for f in findings if f["rule"] not in _KINDS)
        faults = _faults((f for f in findings if f["rule"] in _KINDS), name, GlobList(options.supplied))
        return SavedReport(_programs(document, faults, name, deployment), problems, len(document.get("inputs", ())))
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(name, f"not a report from internalize: {error} is missing or of the wrong type") from None


def _refuse_partial(document: Any, name: str) -> None:
    if (schema := document["schema"]) != SCHEMA:
        raise InputError(name, f"report schema {schema!r} is unknown to this release, which reads {SCHEMA}")
    if document.get("command", "check") not in ("check", "runs-on", "symbols"):
        raise InputError(name, "only a report from check or symbols describes a whole build")
    if any(image.get("omitted_needs") for image in document["images"]):
        raise InputError(name, "it was saved with --omit-resolved, and so does not say which names resolved")
    has_names = any(image.get("needs") or image.get("symbols") for image in document["images"])
    if not (has_names or document["problems"] or document.get("omitted_images")):
        raise InputError(name, "this report lists no needs and no symbols")


def _name_programs(document: Any) -> None:
    """The first released reports name no program and number no fat binary. Both follow from each image's origin."""
    inputs, images = {item["path"] for item in document.get("inputs", ())}, document["images"]

    def file_of(item: Any) -> str:
        file, parts = _path(re.split(", | and ", item["origin"])[0] if item.get("policy") else item.get("origin", ""))
        prefixes = (str(NestedPath(file, parts[:end])) for end in range(len(parts), 0, -1))
        return next(filter(inputs.__contains__, prefixes), file)

    numbers: dict[NestedPath | None, int] = {}
    for image in (image for image in images if "fat_binary" not in image):
        file, parts = _path(image["origin"])
        end = parts.index(".llvm.offloading") if ".llvm.offloading" in parts else -1
        container = NestedPath(file, parts[:end]) if image["basis"] == "observed" and parts else None
        image["program"] = file_of(image if container else next(i for i in images if i["basis"] == image["basis"]))
        image["fat_binary"] = numbers.setdefault(container, len(numbers))
    programs = {image["origin"]: image["program"] for image in images}
    for finding in (*document["findings"], *(item["finding"] for item in document.get("accepted", ()))):
        finding["program"] = programs.get(finding.get("origin")) or finding.get("program") or file_of(finding)


def _path(label: object) -> NestedPath:
    file, *parts = _typed(label, str).split(" > ")
    return NestedPath(file, tuple(parts))


def _typed(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(repr(value)[:40])
    return value


def _faults(findings: Iterable[Any], name: str, supplied: GlobList) -> dict[tuple[str, str], list[Fault]]:
    """By origin and target. Those that depend on the machine are worked out again."""
    faults: dict[tuple[str, str], list[Fault]] = {}
    for item in findings:
        kind, keys = _KINDS[item["rule"]], ("cause", "symbol", "needed_by", "effect", "severity", "arch")
        fields = {key: _typed(item[key], str) for key in keys} | {"origin": _typed(item.get("origin", ""), str)}
        fault = Fault(kind, fixes=(_typed(item["fix"], str),), file=NestedPath(name), **fields)
        is_of_machine = kind.reach is Reach.GPU and kind is not FaultKind.UNEVEN_TARGETS
        if not is_of_machine and not (kind is FaultKind.UNDEFINED_REFERENCE and supplied.match(fault.symbol)):
            faults.setdefault((fault.origin, fault.arch), []).append(fault._replace(program=_path(item["program"])))
    return faults


def _programs(
    document: Any, faults: dict[tuple[str, str], list[Fault]], name: str, deployment: Deployment
) -> list[InspectedProgram]:
    fats: dict[NestedPath, dict[int, list[tuple[SavedImage, Any]]]] = {}
    inspections: dict[DeviceImage, Inspection] = {}
    for key in ("images", "omitted_images"):
        for item in document.get(key, ()):
            image = _image(item, is_omitted=key != "images")
            fats.setdefault(_path(item["program"]), {}).setdefault(item["fat_binary"], []).append((image, item))
            found = faults.pop((image.origin, image.arch), [])
            if not image.is_omitted and deployment.selects(image.code):
                inspections[image] = _inspection(item, image, found, name)
    of_hosts: dict[NestedPath, list[Fault]] = {}
    for fault in (
        fault for found in faults.values() for fault in found if deployment.selects(CodeTarget.of(fault.arch))
    ):
        of_hosts.setdefault(fault.program or fault.file, []).append(fault)
    programs = (Program(file, list(map(_fat_binary, fats.get(file, {}).values()))) for file in fats | of_hosts)
    return [
        InspectedProgram(p, {i: inspections[i] for i in p.images if i in inspections}, of_hosts.get(p.file, ()))
        for p in programs
    ]


def _fat_binary(images: Sequence[tuple[SavedImage, Any]]) -> FatBinary:
    inputs = [frozenset(map(CodeTarget.of_label, labels)) for labels in images[0][1].get("link_inputs", ())]
    return FatBinary([image for image, _ in images], link_inputs=inputs)


def _image(item: Any, *, is_omitted: bool) -> SavedImage:
    place = ContainerContext.of(_path(item["program"]))._replace(language=_typed(item.get("language", ""), str))
    needs = tuple(
        Need(_typed(n["symbol"], str), n.get("kind", "any"), n.get("needed_by", ""), n.get("source", "host"))
        for n in item.get("needs", ())
    )
    return SavedImage(
        **{key: _typed(item[key], str) for key in ("origin", "triple", "arch")},
        **{key: _typed(item.get(key, ""), str) for key in ("format", "version", "compiler")},
        places=(place.scoped(LookupScope(place.origin, "index")) if item.get("indexed") else place,),
        bundle=_typed(item.get("bundle", 0), int), has_spirv=bool(item.get("has_spirv")),
        is_zstd=bool(item.get("is_zstd")),
        needs=needs, has_host=any(need.source == "host" for need in needs), is_omitted=is_omitted,
        exported=frozenset(_typed(s["name"], str) for s in item.get("symbols", ()) if _typed(s["exported"], bool)),
    )  # fmt: skip


def _inspection(item: Any, image: SavedImage, faults: Sequence[Fault], name: str) -> Inspection:
    lost = {need["symbol"] for need in item.get("needs", ()) if not _typed(need["resolvable"], bool)}
    unexplained = lost - {fault.symbol for fault in faults}
    faults = [*faults, *(_unexported(need, image, name) for need in image.needs if need.symbol in unexplained)]
    rows = (SymbolResult(s["name"], s["kind"], s["fate"], s["exported"], s["reason"]) for s in item.get("symbols", ()))
    link = item["policy"] and Choice(
        item["policy"], item.get("policy_from", "option"), item.get("llvm"), item.get("opt_level")
    )
    return Inspection(image.needs, lost, faults, (), tuple(rows) if "symbols" in item else None, link)


def with_need(inspection: Inspection, image: DeviceImage, need: Need, name: str) -> Inspection:
    """For a need that was not asked for when the report was saved."""
    inspection = inspection._replace(needs=[*inspection.needs, need])
    if need.symbol in image.definitions():
        return inspection
    faults = [*inspection.faults, _unexported(need, image, name)]
    return inspection._replace(lost={*inspection.lost, need.symbol}, faults=faults)


def _unexported(need: Need, image: DeviceImage, name: str) -> Fault:
    return placed([not_exported_by(name, need.symbol, need.evidence)], image)[0]


def not_exported_by(side: str, symbol: str, needed_by: str) -> Fault:
    fix = f"restore its definition or its export; `internalize why {quote(symbol)}` on the new build shows what is left"
    effect = 'a host that looks it up gets "symbol not found"'
    return Fault(FaultKind.MISSING, f"{side} does not export it", (fix,), symbol, needed_by, effect)
