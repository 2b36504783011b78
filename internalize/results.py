"""What the commands return. The output formats render these and add nothing."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple

from .facts.exemptions import Exempted
from .gpus.targets import CodeTarget
from .model import Decision, Language, Location, NeedKind, NeedSource, NestedPath, Package

Severity = Literal["error", "warning"]
Status = Literal["clean", "findings", "incomplete"]
PolicySource = Literal["option", "link-command", "driver", "assumed"]
Outcome = Literal["checked", "no-device-code", "excluded", "unchecked"]
Fate = Literal["preserved", "internalized", "local", "removed", "declared"]

ANY = "*"
"""In a baseline entry, any target. A stale --ignore pattern is an entry that has this for its rule too."""
SCHEMA = 1
"""The version of the JSON report. New keys do not change it."""


class UseState(StrEnum):
    """What became of one symbol's use of another, by the time the Internalize pass ran."""

    LIVE = "live"
    DEAD = "dead"
    INLINED = "inlined or deleted by the optimizer"
    FOLDED = "the optimizer removes this use"
    ELSEWHERE = "in another file"
    DELETED_LATER = "deleted after the pass"


class Problem(NamedTuple):
    """Something that could not be checked."""

    origin: str
    message: str

    def __str__(self) -> str:
        return f"{self.origin}: {self.message}" if self.origin else self.message


class Input(NamedTuple):
    """A file or folder that the run met, and what came of it."""

    path: str
    outcome: Outcome
    reason: str = ""


class User(NamedTuple):
    """A symbol that refers to another in the input, and what became of that use."""

    name: str
    note: str


class Finding(NamedTuple):
    rule: str
    severity: Severity
    symbol: str
    arch: str
    needed_by: str
    cause: str
    effect: str
    fix: str
    origin: str = ""
    """The image."""
    file: str = ""
    """The input file that the image is in, or the first of them."""
    location: Location | None = None
    nearest: str | None = None
    users: tuple[User, ...] = ()
    policy: str | None = None
    """Set where one report speaks of several policies."""
    program: NestedPath | None = None
    fat_binaries: int = 0
    """How many of the program's fat binaries it is about, if it is about whole ones."""
    fixes: tuple[str, ...] = ()
    """The parts of `fix`, the best first. Each is enough by itself."""
    package: Package | None = None


class NeedResult(NamedTuple):
    symbol: str
    resolvable: bool
    kind: NeedKind
    source: NeedSource
    needed_by: str


class SymbolResult(NamedTuple):
    name: str
    kind: str
    fate: Fate
    exported: bool
    reason: str


@dataclass(frozen=True, kw_only=True)
class Image:
    """The device code for one target: finished code, or what a link of IR will make."""

    origin: str
    triple: str
    arch: str
    basis: Literal["simulated", "observed"]
    format: str
    policy: str | None = None
    policy_from: PolicySource | None = None
    predicates: tuple[str, ...] = ()
    llvm: int | None = None
    opt_level: int | None = None
    needs: tuple[NeedResult, ...] | None = None
    symbols: tuple[SymbolResult, ...] | None = None
    size: int | None = None
    version: str | None = None
    """The code object version, the PTX ISA, the SPIR-V version, or the toolkit that made a cubin."""
    extracted: str | None = None
    file: str = ""
    """The file on disk that it is in. Not in the JSON."""
    program: NestedPath | None = None
    fat_binary: int | None = None
    """The images of a program that have the same number are alternatives, of which a GPU loads one."""
    language: Language = ""
    compiler: str | None = None
    bundle: int | None = None
    """The version of the compressed bundle around it."""
    is_zstd: bool | None = None
    indexed: bool | None = None
    """A library loads it by its file's name. A GPU then loads every image of that `fat_binary` that suits it."""
    has_spirv: bool | None = None
    """Intel's driver can compile it again for another GPU."""
    link_inputs: tuple[tuple[str, ...], ...] | None = None
    """If nvcc's device link made it, the targets of each input. The driver links those again when no image fits."""

    @property
    def label(self) -> str:
        return self.code.label or self.triple

    @property
    def target(self) -> str:
        return self.arch or self.triple

    @property
    def code(self) -> CodeTarget:
        return CodeTarget.of(self.arch, self.format)


class PolicyScore(NamedTuple):
    policy: str
    lost: tuple[str, ...]
    """The needs that do not resolve."""
    other_errors: tuple[str, ...]
    """Symbols with another error, such as a reference that the policy leaves undefined."""
    exported: int
    internalized: int
    removed: int
    instructions: int
    bytes: int | None = None
    """After one more default<O2>, so that policies with no optimizer of their own can be compared."""
    code_bytes: int | None = None
    data_bytes: int | None = None
    """The two parts of `bytes`, where that is machine code."""


class Difference(NamedTuple):
    symbol: str
    needed: bool
    outcomes: dict[str, SymbolResult]
    """By policy."""


class Comparison(NamedTuple):
    origin: str
    arch: str
    scores: tuple[PolicyScore, ...]
    differences: tuple[Difference, ...]
    tightest: str | None
    """Of the policies that lose nothing, the smallest, and then the one that exports least."""
    bytes_of: Literal["machine code", "bitcode"] | None = None
    shared_errors: tuple[str, ...] = ()
    """The `other_errors` that every policy has, so that none of the policies is to blame."""


class PolicyTotal(NamedTuple):
    """One policy over all the programs. The counts of what is new are against the first policy."""

    policy: str
    programs: int
    lost: int
    code_bytes: int | None
    data_bytes: int | None
    """Both are for the programs that could be compiled under every policy."""
    newly_lost: int
    newly_kept: int
    other_errors: int = 0
    """Apart from the shared ones."""


class Shift(NamedTuple):
    """A name that a policy exports and the first policy does not, or the reverse."""

    policy: str
    program: str
    symbol: str
    needed: bool
    exported: bool
    reason: str


class Story(NamedTuple):
    """All that is known of one symbol in one image."""

    symbol: str
    origin: str
    arch: str
    policy: str | None
    definition: str
    outcome: SymbolResult | None
    need: NeedResult | None
    finding: Finding | None
    users: tuple[User, ...] = ()
    refs: tuple[str, ...] = ()
    decisions: tuple[Decision, ...] = ()
    chain: tuple[str, ...] = ()
    """The shortest path from another root to it."""
    root_reason: str = ""
    keeps_alive: tuple[str, ...] = ()
    """What would be deleted with it."""
    instructions: int | None = None
    """What keeping it costs: its own IR instructions, and those of what it keeps alive."""


Certainty = Literal["confirmed", "likely", "possible"]


class Cause(NamedTuple):
    """What can give a logged failure. It is confirmed only if it predicts all of the log, and no rival does."""

    rule: str | None
    certainty: Certainty
    why: str
    fix: str
    to_confirm: str | None
    file: str | None = None
    package: Package | None = None
    fixes: tuple[str, ...] = ()


class Diagnosis(NamedTuple):
    """What the inputs say about one failure in a log."""

    symbol: str | None
    line: int
    text: str
    repeats: int
    confirmed: bool
    explanation: str
    policy: str | None = None
    flag: str | None = None
    causes: tuple[Cause, ...] = ()
    """The likeliest first."""
    fixed: bool = False
    """The name resolves in the inputs, and nothing else that the program loads can lack it."""
    clue: str | None = None
    """How the log points at the first cause's file."""


class JobResult(NamedTuple):
    """How a job that `run` started has ended."""

    status: int
    """As a shell gives it: for a signal, 128 plus its number."""
    signal: str | None
    loaded: tuple[str, ...] | None
    """The files with GPU code, and the GPU runtimes, that it loaded. None if that could not be seen."""
    gpus: tuple[str, ...] = ()
    runtimes: tuple[str, ...] = ()
    variables: dict[str, str] | None = None
    has_silent_fault: bool = False
    """It exited 0 in spite of a confirmed fault."""


class Support(NamedTuple):
    """How much of one program runs on one GPU."""

    program: str
    gpu: str
    resolves: Literal["all", "some", "none", "unknown"]
    """It is unknown if no name fails and some could not be checked."""
    products: tuple[str, ...]
    names: int
    failing: int
    images: tuple[str, ...]
    """The targets of the images that the runtime takes."""
    oldest_runtime: str | None
    """The oldest release that is known to load them."""
    symbol: str | None = None
    """A name that fails: a kernel, if any does."""
    source: str | None = None
    reason: str | None = None
    machine: str | None = None
    package: Package | None = None


class Change(NamedTuple):
    symbol: str
    arch: str
    change: Literal["lost", "gained", "dropped"]
    """`dropped` is a name that the new host no longer looks up."""


class BaselineEntry(NamedTuple):
    rule: str
    symbol: str
    arch: str
    occurrences: int = 1
    reason: str = ""
    severity: Severity = "error"
    """The worst that it accepts."""
    member: str = ""
    """The file inside a package or folder. Without one, the entry holds for any file."""
    fat_binaries: int = 0
    """If it is not 0, the most fat binaries that a finding may be about."""

    def as_json(self) -> dict[str, str | int]:
        return {
            "rule": self.rule,
            "symbol": self.symbol,
            "arch": self.arch,
            **({"member": self.member} if self.member else {}),
            "count": self.occurrences,
            **({"fat_binaries": self.fat_binaries} if self.fat_binaries else {}),
            "reason": self.reason,
            **({"severity": self.severity} if self.severity != "error" else {}),
        }


class Accepted(NamedTuple):
    finding: Finding
    reason: str
    is_ignored: bool = False
    """By --ignore, and not by a baseline. Not in the JSON."""


@dataclass(frozen=True, kw_only=True)
class Report:
    """The result of any command. The fields after `omit_resolved` are filled by the command that they name."""

    command: str
    images: tuple[Image, ...] = ()
    findings: tuple[Finding, ...] = ()
    problems: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()
    inputs: tuple[Input, ...] = ()
    exempted: tuple[Exempted, ...] = ()
    is_gate: bool = True
    """Its findings decide the exit status."""
    has_unmet_demand: bool = False
    """--require-arch, or the --strict of `compare`, is not met. That fails even a command that is no gate."""
    strict: bool = False
    omit_resolved: bool = False
    """The JSON then counts the needs that resolve, and does not list them."""
    asked_about: tuple[str, ...] = ()
    """The GPUs of --require-arch and --machine, in words."""
    omitted_images: tuple[Image, ...] = ()
    """Those that --arch or --machine left out."""
    accepted: tuple[Accepted, ...] = ()
    stale: tuple[BaselineEntry, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    totals: tuple[PolicyTotal, ...] = ()
    shifts: tuple[Shift, ...] = ()
    is_corpus: bool = False
    """Its programs are many, and are shown only as totals."""
    test: str = ""
    """The lit test that `reduce` made."""
    stories: tuple[Story, ...] = ()
    diagnoses: tuple[Diagnosis, ...] = ()
    job: JobResult | None = None
    changes: tuple[Change, ...] = ()
    gpus: tuple[Support, ...] = ()
    written: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    """Every file that was read."""

    def fails(self, finding: Finding) -> bool:
        return self.strict or finding.severity == "error"

    @property
    def status(self) -> Status:
        if any(map(self.fails, self.findings)):
            return "findings"
        return "incomplete" if self.problems else "clean"

    @property
    def exit_code(self) -> int:
        if self.command == "run" and self.job:
            return self.job.status or int(self.job.has_silent_fault)
        if self.has_unmet_demand or (self.is_gate and self.status == "findings"):
            return 1
        if self.problems:
            return 3
        return int(self.command == "why" and not self.stories)
