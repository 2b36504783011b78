"""Turns the options into the build to model: which stages really run, with which predicates."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..base.glob import GlobList
from ..base.names import listing
from ..facts.releases import DEFAULT, RELEASES, RPC_CLIENT, LlvmRelease
from ..gpus.triples import family
from ..host.lists import keep_patterns
from ..ir.llvm import is_exact
from ..options import Options
from ..passes.lto import is_thin
from ..policy import policies, registry
from ..policy.policies import AMDGPU_FLAG, Policy, Stage
from ..policy.predicates import Predicate
from ..programs.links import DeviceLink
from ..results import PolicySource
from . import drivers

_ADD_IT = "add libompdevice.a (before LLVM 21, libomptarget.devicertl.a) to check that"
_OPTIMIZING = ("simplify", "optimize", "lto-optimize")


class Pipeline(NamedTuple):
    policy: Policy
    source: PolicySource
    stages: tuple[Stage, ...]
    predicates: Mapping[str, Predicate]
    builtin_predicates: Mapping[str, Predicate]
    """Those that the pass of -mlink-builtin-bitcode asks."""
    api_list: GlobList
    llvm: int
    opt_level: int

    @property
    def choice(self) -> drivers.Choice:
        return drivers.Choice(self.policy.name, self.source, self.llvm, self.opt_level, tuple(self.predicates))

    @property
    def release(self) -> LlvmRelease:
        return RELEASES[self.llvm]

    @property
    def uses_flag(self) -> bool:
        return self.policy.flag_pipeline is not None

    @property
    def flag_acts(self) -> bool:
        return self.uses_flag and "internalize" in self.stages

    @property
    def flag_acts_at_link(self) -> bool:
        return self.flag_acts and not self.internalizes_at_compile

    @property
    def step(self) -> str:
        """What its Internalize pass is called in decisions."""
        return AMDGPU_FLAG if self.uses_flag else "Internalize"

    @property
    def starts_with_lto(self) -> bool:
        """Full LTO resolves the names of all files before anything else runs."""
        return self.stages[:1] == ("lto-link",)

    @property
    def optimizes_after_lto(self) -> bool:
        return self.stages[:2] == ("lto-link", "lto-optimize")

    @property
    def internalizes_at_compile(self) -> bool:
        """The pass runs on each file, after the first simplifications and before any link."""
        return self.stages[:2] == ("simplify", "internalize")

    @property
    def only_internalizes(self) -> bool:
        """No optimizer runs, as with `opt -passes=internalize,globaldce`."""
        return self.stages == ("llvm-link", "internalize")

    @property
    def has_full_lto(self) -> bool:
        return "lto-link" in self.stages

    @property
    def has_plugins(self) -> bool:
        return not self.predicates.keys() <= registry.PREDICATES.built_in.keys()


class Pipelines:
    """Checks the policy options once, before any input is read."""

    def __init__(self, options: Options) -> None:
        self.options = options
        patterns = list(options.keep)
        self.notes: list[str] = []
        for path in options.keep_file:
            found, warnings = keep_patterns(path)
            patterns += found
            self.notes += warnings
        globs = RELEASES[options.llvm or DEFAULT].api_list_globs
        self._api_list = GlobList(patterns, globs=globs)
        self.notes += (
            f"LLVM ignores the pattern '{p}', and so does this run: {why}" for p, why in self._api_list.invalid
        )
        if not globs and any("*" in pattern for pattern in patterns):
            self.notes.append(f"LLVM {options.llvm} matches the public API list by exact name, not as globs")
        self._added = [*options.preserve, *(["api-list"] if patterns else [])]
        registry.by_name((*options.preserve, *options.no_preserve))
        if options.policy not in (None, policies.DRIVER):
            registry.get_policy(options.policy or "")

    def pipeline(self, link: DeviceLink, asked: str | Policy | None = None) -> Pipeline:
        asked = asked or self.options.policy
        choice = drivers.choose(link, self.options, asked)
        policy = self._as_changed(registry.get_policy(asked if isinstance(asked, Policy) else choice.policy), link)
        stages = policy.stages
        if _why_inert(policy, link, choice.llvm, choice.opt_level):
            plain = policies.BUILT_IN["lto"].stages if "thin-link" in stages else stages
            stages = tuple(stage for stage in plain if stage not in ("simplify", "internalize"))
        if choice.opt_level == 0:
            stages = tuple(stage for stage in stages if stage not in _OPTIMIZING)
        predicates = registry.by_name(policy.predicates if "internalize" in stages else ())
        for_builtins = registry.by_name(p for p in policy.added if link.builtins and p != "api-list")
        return Pipeline(
            policy, choice.source, stages, predicates, for_builtins, self._api_list, choice.llvm, choice.opt_level
        )

    def _as_changed(self, policy: Policy, link: DeviceLink) -> Policy:
        """With --preserve and --no-preserve it is another policy, and has another name."""
        if "internalize" not in policy.stages and not link.builtins:
            return policy
        for predicate in self._added:
            policy = policy if predicate in policy.predicates else policy.plus(predicate)
        for predicate in self.options.no_preserve:
            policy = policy.minus(predicate) if policy.asks(predicate) else policy
        return policy

    def as_by_driver(self, link: DeviceLink) -> Pipeline:
        """The link of a driver that does not pass the flag."""
        return self.pipeline(link, "lto")._replace(source="driver")

    def notes_on_optimizer(self, pipeline: Pipeline) -> Iterator[str]:
        """For a verdict that rests on it."""
        if pipeline.flag_acts and "lto-optimize" in pipeline.stages and not is_exact():
            yield "this llvmlite hides LLVM's LTO pipeline, so the answer is approximate without --llvm-library"

    def _notes_on_predicates(self, pipeline: Pipeline, link: DeviceLink) -> Iterator[str]:
        policy = pipeline.policy
        if reason := _why_inert(policy, link, pipeline.llvm, pipeline.opt_level):
            yield f"{AMDGPU_FLAG} does nothing {reason}"
        elif (self._added or policy.added) and not (pipeline.predicates or pipeline.builtin_predicates):
            if "internalize" not in pipeline.stages and not drivers.flag_is_unknown(link, self.options):
                yield f"predicates and --keep change nothing under {policy.name}, which runs no Internalize pass"
        elif pipeline.uses_flag and "api-list" in pipeline.predicates:
            yield f"the real {AMDGPU_FLAG} never reads the public API list, so with --keep this is only a what-if"

    def notes_on(self, pipeline: Pipeline, link: DeviceLink) -> Iterator[str]:
        """Where the model may not be the build that the user has in mind."""
        policy = pipeline.policy
        yield from self._notes_on_predicates(pipeline, link)
        if pipeline.has_full_lto and policy.flag_pipeline == "lto" and any(map(is_thin, link.outlines)):
            yield "some of this bitcode was compiled for ThinLTO; --policy amdgpu-thinlto models that link"
        if pipeline.source == "assumed" and pipeline.flag_acts and not drivers.flag_is_unknown(link, self.options):
            yield f"nothing shows which compiler made this IR, so it is checked under {AMDGPU_FLAG} ({policy.name})"
        if link.lacks_openmp_runtime and family(link.triple) != "cpu":
            yield f"the OpenMP device runtime is not among the inputs, so calls into it are taken to resolve; {_ADD_IT}"
        if link.command and link.command.unknown:
            options = listing(list(link.command.unknown))
            yield f"{link.command.origin} gives LLVM {options}; that is taken not to change which names are exported"
        if not (link.command and link.command.llvm):
            yield from self._producer_notes(pipeline, link)

    def doubts_about(self, pipeline: Pipeline, link: DeviceLink) -> Iterator[str]:
        """Why a simulation cannot be relied on."""
        if link.command and link.command.doubts:
            options = listing(list(link.command.doubts), most=8)
            yield f"it passes {options}, which is not modelled and may change the exports; check the linked program"
        if link.command and link.command.hides_archives and any(map(is_thin, link.outlines)):
            yield "it passes --exclude-libs, which is not modelled under ThinLTO; check the linked program"
        if pipeline.flag_acts_at_link and link.lacks_openmp_runtime:
            yield (
                f"{AMDGPU_FLAG} usually deletes each kernel's _kernel_environment once the OpenMP device runtime is "
                f"inlined, and that runtime was not found; {_ADD_IT}"
            )

    def _producer_notes(self, pipeline: Pipeline, link: DeviceLink) -> Iterator[str]:
        producer = drivers.llvm_of(link) or pipeline.llvm
        if producer not in RELEASES:
            yield f"LLVM {producer} wrote this IR; it is modelled as LLVM {pipeline.llvm}, and may behave differently"
        elif differences := list(self._differences(pipeline, link, producer)):
            yield (
                f"LLVM {producer} wrote this IR, and there {' and '.join(differences)}; "
                f"pass --llvm {producer} if that is the release you link with"
            )

    def _differences(self, pipeline: Pipeline, link: DeviceLink, producer: int) -> Iterator[str]:
        ours, theirs = pipeline.release, RELEASES[producer]
        inert = bool(_why_inert(pipeline.policy, link, producer, pipeline.opt_level))
        if inert != bool(_why_inert(pipeline.policy, link, pipeline.llvm, pipeline.opt_level)):
            yield f"{AMDGPU_FLAG} {'does nothing' if inert else 'acts'} in this pipeline"
        has_client = family(link.triple) == "nvptx" and RPC_CLIENT in link.defined
        if has_client and theirs.keeps_nvptx_rpc_client != ours.keeps_nvptx_rpc_client:
            yield f"Internalize {'keeps' if theirs.keeps_nvptx_rpc_client else 'does not keep'} {RPC_CLIENT}"
        if pipeline.api_list and theirs.api_list_globs != ours.api_list_globs:
            yield f"the public API list takes {'globs' if theirs.api_list_globs else 'no globs'}"


def _why_inert(policy: Policy, link: DeviceLink, llvm: int, opt_level: int) -> str | None:
    if policy.flag_pipeline is None:
        return None
    if not policy.fits(link.triple):
        return f"for {link.triple}"
    if opt_level == 0:
        return "at -O0"
    if policy.flag_pipeline not in RELEASES[llvm].flag_acts_in:
        return f"in the {policy.flag_pipeline} pipeline of LLVM {llvm}"
    return None
