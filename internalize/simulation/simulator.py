"""Runs a build's stages over a link, and records what each did to each symbol."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, NamedTuple

from ..device.exports import Exports
from ..device.predicted import predict
from ..ir import llvm
from ..ir.optimizer import Optimizer
from ..ir.reader import Excerpt, Unit
from ..ir.summary import summarize
from ..ir.writer import zero_initialized
from ..model import Decision, Module, Symbol
from ..options import Options
from ..passes import global_dce
from ..passes.back_end import always_inline
from ..passes.internalize import Preserve, internalize, preserved
from ..passes.llvm_link import link_builtin, llvm_link
from ..passes.lto import lto_link
from ..passes.object_link import object_link
from ..passes.rename import separate_locals
from ..policy.policies import BUILT_IN, Stage
from ..policy.predicates import Context
from ..programs.links import DeviceLink
from . import shortcuts
from .drivers import imports_all
from .pipeline import Pipeline

OPTIMIZER, LINKER_OPTION = "the optimizer", "the link command"
_LINKS = {"llvm-link": llvm_link, "lto-link": lto_link, "object-link": object_link}
_VIRTUAL_FUNCTION_ELIM = "Virtual Function Elim"

Depth = Literal["needs", "symbols", "bodies"]
"""What must be known of a large module's dead code: nothing, each symbol's fate, or what it refers to as well."""
Step = Callable[[Module], tuple[Module, list[Decision]]]


class _State(NamedTuple):
    modules: tuple[Module, ...]
    decisions: tuple[Decision, ...] = ()
    at_pass: tuple[Module, ...] = ()
    at_link: tuple[Module, ...] = ()
    compiled: bool = False

    def then(self, modules: Iterable[Module], decisions: Iterable[Decision]) -> _State:
        return self._replace(modules=tuple(modules), decisions=self.decisions + tuple(decisions))

    def each(self, step: Step) -> _State:
        results = [step(module) for module in self.modules]
        return self.then((module for module, _ in results), (d for _, made in results for d in made))


@dataclass(frozen=True)
class SimulatedLink:
    """What one pipeline made of one link."""

    pipeline: Pipeline
    inputs: tuple[Module, ...]
    """The units as given, with what they take from builtin libraries."""
    at_pass: tuple[Module, ...]
    """The modules as the policy's Internalize pass found them."""
    at_link: tuple[Module, ...]
    """The modules as the linker found them. A pass before it can hide a clash."""
    result: Module
    emitted: Module
    """The result without what the back end drops."""
    decisions: tuple[Decision, ...]

    @cached_property
    def exports(self) -> Exports:
        return predict(self.emitted)

    @cached_property
    def history(self) -> dict[str, list[Decision]]:
        history: dict[str, list[Decision]] = {}
        for decision in self.decisions:
            history.setdefault(decision.symbol, []).append(decision)
        return history

    @cached_property
    def copies(self) -> dict[str, list[Symbol]]:
        """Each name's definitions and declarations in the inputs."""
        copies: dict[str, list[Symbol]] = {}
        for module in self.inputs:
            for name, symbol in module.symbols.items():
                copies.setdefault(name, []).append(symbol)
        return copies

    def last(self, name: str, *actions: str) -> Decision | None:
        for decision in reversed(self.history.get(name, ())):
            if decision.action in actions:
                return decision
        return None


class Simulator:
    """Simulates builds of one link. They share its parse, and their stages up to Internalize."""

    def __init__(
        self, link: DeviceLink, options: Options, pipelines: Sequence[Pipeline], needs: Set[str], depth: Depth
    ) -> None:
        self._link = link
        self._pipelines = pipelines
        self._needs = needs
        self._depth = depth
        self._release = pipelines[0].release
        self._optimizer = Optimizer(pipelines[0].opt_level, link.arch, options.limits)
        self._states: dict[tuple[Stage, ...], _State] = {}

    def run(self, pipeline: Pipeline) -> SimulatedLink:
        states = self._states if not pipeline.builtin_predicates else {}
        state = start = self._start(pipeline) if pipeline.builtin_predicates else self.start
        for count, stage in enumerate(pipeline.stages, 1):
            prefix = pipeline.stages[:count]
            state = states.get(prefix) or self._stage(stage, state, pipeline, self._optimizer)
            if "internalize" not in prefix and len(self._pipelines) > 1:
                states[prefix] = state
        return self._finish(pipeline, start, state)

    def worst_case(self, pipeline: Pipeline) -> SimulatedLink | None:
        """Simulates the link as if the optimizer had removed every use that it possibly could.

        A name that resolves even then is sure to resolve, and no function body has to be read to know it.
        Returns None where removing a use could also help a symbol, as when that drops a hidden declaration of it.
        """
        one_resolution = len(self._link.taken) == 1 or pipeline.starts_with_lto
        if pipeline.has_plugins or self._link.builtins or self._hides or not one_resolution:
            return None
        state = start = _State(tuple(separate_locals(shortcuts.worst_case(self._link.outlines, self._needs))))
        for stage in pipeline.stages:
            state = self._stage(stage, state, pipeline, None)
        return self._finish(pipeline, start, state)

    def surely_unused(self, pipeline: Pipeline, names: Set[str]) -> bool:
        """Whether LTO removes every use of these names even without its slowest passes."""
        if (
            not pipeline.optimizes_after_lto
            or pipeline.opt_level < 2
            or pipeline.builtin_predicates
            or not llvm.is_exact()
        ):
            return False
        first = pipeline.stages[:1]
        state = self._states[first] = self._stage(first[0], self.start, pipeline, None)
        module = global_dce.global_dce(state.modules[0])[0]
        if not names.isdisjoint(module.users):
            module = self._optimizer.quick_lto(module)
        return names.isdisjoint(module.users)

    def _finish(self, pipeline: Pipeline, start: _State, state: _State) -> SimulatedLink:
        if len(state.modules) > 1:
            state = self._stage("object-link", state, pipeline, None)
        result = replace(state.modules[0], triple=self._link.triple, arch=self._link.arch)
        emitted, decisions = (result, []) if state.compiled else always_inline(result, summarize)
        decided = state.decisions + tuple(decisions)
        return SimulatedLink(pipeline, start.modules, state.at_pass, state.at_link, result, emitted, decided)

    @cached_property
    def _excerpts(self) -> list[Excerpt]:
        """As much of each file as the answer depends on."""
        probe = any(pipeline.internalizes_at_compile for pipeline in self._pipelines)

        def read(unit: Unit) -> Excerpt:
            if self._read is None or not unit.outline.partial:
                return Excerpt(unit.whole())
            excerpt = unit.reachable_from(shortcuts.closure(unit.outline, self._read), probe=probe)
            if self._depth == "symbols" or not excerpt.module.partial:
                return excerpt
            roots = {*self._read, *self._needs, *("\x01" + name for name in self._needs)}
            return excerpt._replace(module=shortcuts.only(excerpt.module, roots))

        return [read(ir.unit) for ir in self._link.taken]

    @cached_property
    def start(self) -> _State:
        return self._start(self._pipelines[0]._replace(builtin_predicates={}))

    def _start(self, pipeline: Pipeline) -> _State:
        state = _State(tuple(excerpt.module for excerpt in self._excerpts))
        for library in self._link.builtins:
            state = state.each(partial(self._link_builtin, pipeline, library.whole()))
        if self._hides:
            state = state.each(self._hide)
        return state._replace(modules=tuple(separate_locals(state.modules)))

    @property
    def _hides(self) -> bool:
        command = self._link.command
        return bool(command and (command.version_script or command.hides_archives))

    def _hide(self, module: Module) -> tuple[Module, list[Decision]]:
        """lld treats a definition that its options make local just as it treats a hidden one."""
        command = self._link.command
        assert command
        script = command.version_script
        # The linker wrapper takes members out of their archives before lld sees them.
        places = (ir.place for ir in self._link.taken if ir.unit.outline.name == module.name)
        is_member = any(place.member and place.driver != "linker-wrapper" for place in places)
        decisions = []
        for name, symbol in module.symbols.items():
            if symbol.defined_for_linker and symbol.in_symbol_table and symbol.visibility != "hidden":
                by_script = script.makes_local(symbol.linker_name) if script else None  # For bitcode, it wins.
                if by_script is None and command.hides_archives and is_member:
                    decisions.append(Decision(name, LINKER_OPTION, "hidden", "--exclude-libs makes it local"))
                elif script and by_script:
                    decisions.append(
                        Decision(name, LINKER_OPTION, "hidden", f"the version script {script.name} makes it local")
                    )
        hidden = {decision.symbol for decision in decisions}
        symbols = (s.with_visibility("hidden") if name in hidden else s for name, s in module.symbols.items())
        return module.with_symbols(symbols), decisions

    def _link_builtin(self, pipeline: Pipeline, library: Module, unit: Module) -> tuple[Module, list[Decision]]:
        unit, library = separate_locals([unit, library])
        patch = pipeline._replace(policy=BUILT_IN["none"], predicates=pipeline.builtin_predicates)
        return link_builtin(unit, library, self._release, lambda linked: self._preserve(linked, patch))

    @cached_property
    def _read(self) -> set[str] | None:
        """The roots of all the code that any of the pipelines can keep. None if every body has to be read."""
        outlines = self._link.outlines
        if self._depth == "bodies" or self._link.builtins or not any(module.partial for module in outlines):
            return None
        if any(module.flags.get(_VIRTUAL_FUNCTION_ELIM) or "openmp" in module.flags for module in outlines):
            return None
        roots: set[str] = set()
        for pipeline in self._pipelines:
            is_early = pipeline.internalizes_at_compile
            is_plain = pipeline.only_internalizes and "has-uses" not in pipeline.predicates
            if pipeline.optimizes_after_lto:
                roots.update(shortcuts.lto_roots(outlines))
            elif len(outlines) == 1 and (is_early or is_plain) and not pipeline.has_plugins:
                preserve = self._preserve(outlines[0], pipeline)
                roots.update(preserved(outlines[0], preserve, pipeline.release))
                if is_early:  # A variable may turn out to have a use, and then what it refers to counts too.
                    roots.update(name for name, s in outlines[0].symbols.items() if s.kind != "function")
            else:
                return None
        return roots

    def _simplify(self, optimizer: Optimizer, module: Module) -> Module:
        if not module.partial:
            return optimizer.early(module)
        unit, used = self._link.taken[0].unit, self._excerpts[0].used_variables
        simplified = shortcuts.optimize_read_part(module, self._read or set(), used, optimizer.early)
        return simplified or optimizer.early(unit.whole())

    def _stage(self, stage: Stage, state: _State, pipeline: Pipeline, optimizer: Optimizer | None) -> _State:
        def dce(module: Module) -> tuple[Module, list[Decision]]:
            if optimizer and module.flags.get(_VIRTUAL_FUNCTION_ELIM):
                # Which vtable slots are live depends on type metadata, which only LLVM reads.
                return _optimized(optimizer.global_dce, global_dce.STEP)(module)
            return global_dce.global_dce(module)

        if stage.endswith("-link") and not state.at_link:
            state = state._replace(at_link=state.modules)
        if stage == "object-link" and len(state.modules) > 1:
            state = state.each(partial(always_inline, summarize=summarize))._replace(compiled=True)
        if stage in _LINKS:
            linked, decisions = _LINKS[stage](state.modules, self._link.name)
            return state.then([linked], decisions)
        if stage == "internalize":
            return state._replace(at_pass=state.modules).each(lambda m: self._internalize(m, pipeline)).each(dce)
        if stage == "thin-link":
            from ..passes.thinlto import thin_link

            state = state.then(
                *thin_link(state.modules, summarize, zero_initialized, imports_all=imports_all(self._link))
            )
            return state.each(_optimized(optimizer.openmp_only)) if optimizer else state
        if optimizer is None:
            return state if stage == "simplify" else state.each(dce)
        if stage == "simplify":
            return state.each(_optimized(partial(self._simplify, optimizer)))
        if stage == "optimize":
            return state.each(_optimized(optimizer.default))
        # openmp-opt comes first, while the runtime functions that it adds calls to are still there.
        has_openmp = any("openmp" in module.flags for module in state.modules)
        if (has_openmp or optimizer.level > 1) and llvm.is_exact():
            return (state if has_openmp else state.each(dce)).each(_optimized(optimizer.lto)).each(dce)
        state = state.each(_optimized(optimizer.openmp_only)).each(dce)
        return state.each(_optimized(optimizer.approximate_lto)).each(dce) if optimizer.level > 1 else state

    def _preserve(self, module: Module, pipeline: Pipeline) -> Preserve:
        context = Context(module=module, needs=self._needs, amdgpu_flag=pipeline.uses_flag, _api_list=pipeline.api_list)
        predicates = list(pipeline.predicates.values())

        def preserve(symbol: Symbol) -> str | None:
            for predicate in predicates:
                if reason := predicate(symbol, context):
                    return reason
            return None

        return preserve

    def _internalize(self, module: Module, pipeline: Pipeline) -> tuple[Module, list[Decision]]:
        refusal = f"no predicate preserves it ({', '.join(pipeline.predicates) or 'there are none'})"
        return internalize(module, self._preserve(module, pipeline), pipeline.release, pipeline.step, refusal)


def _optimized(run: Callable[[Module], Module], step: str = OPTIMIZER) -> Step:
    def optimize(module: Module) -> tuple[Module, list[Decision]]:
        result = run(module) if module.symbols else module
        return result, global_dce.removals(module, result, step, "its uses were inlined, folded or dead")

    return optimize
