"""The calls into llvmlite, or into the user's libLLVM.

All but `load` and `choose` belong in a worker: LLVM aborts, and its options are global.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable
from contextvars import ContextVar
from functools import cache
from itertools import repeat, takewhile
from typing import TYPE_CHECKING, Any, Literal

from ..base.names import decode, printable
from ..base.textio import PathLike
from ..base.worker import isolated
from ..errors import InputError, UsageError
from ..gpus.triples import processor_in
from ..options import Limits
from .syntax import NAME, end_of_group, escape_stray_bytes

if TYPE_CHECKING:
    from .library import Library

LLVMModule = Any  # llvmlite has no type annotations.
LLVMFunction = Any

_PASSES = {
    "aggressive-instcombine": "add_aggressive_instcombine_pass",
    "argpromotion": "add_argument_promotion_pass",
    "constmerge": "add_constant_merge_pass",
    "deadargelim": "add_dead_arg_elimination_pass",
    "function-attrs": "add_post_order_function_attributes_pass",
    "globaldce": "add_global_dead_code_eliminate_pass",
    "globalopt": "add_global_opt_pass",
    "instcombine": "add_instruction_combine_pass",
    "ipsccp": "add_ipsccp_pass",
    "jump-threading": "add_jump_threading_pass",
    "rpo-function-attrs": "add_rpo_function_attrs_pass",
    "sccp": "add_sccp_pass",
    "simplifycfg": "add_simplify_cfg_pass",
    "sroa": "add_sroa_pass",
    "strip-dead-prototypes": "add_strip_dead_prototype_pass",
    "tailcallelim": "add_tail_call_elimination_pass",
}
_PRODUCER = re.compile(r"Producer: '\D*(\d+)[^']*' Reader: 'LLVM (\d+)")
_LIBRARY = ContextVar[str | None]("library", default=None)
_KEPT_UNTIL_EXIT: list[LLVMModule] = []


@cache
def load() -> Any:
    """Imports llvmlite. Done before forking, every worker inherits it."""
    try:
        import llvmlite.binding as binding
    except (ImportError, OSError, MemoryError) as error:
        raise InputError("", f"cannot load llvmlite: {error or 'out of memory'}") from None
    binding.initialize_all_targets()
    return binding


def choose(path: PathLike | None, limits: Limits) -> None:
    """Chooses the LLVM for the rest of this thread's run. None is llvmlite's."""
    _LIBRARY.set(None if path is None else os.path.abspath(path))
    if path is not None:
        release = isolated(os.fspath(path), lambda: users_library().release, limits, "it crashed as it was loaded")
        if release < (ours := load().llvm_version_info[0]):
            raise UsageError(f"--llvm-library is LLVM {release}; leave it out, since llvmlite's LLVM {ours} is newer")


def bitcode_of(value: object) -> bytes | None:
    """If it is one of llvmlite's modules."""
    return bytes(value.as_bitcode()) if isinstance(value, load().ModuleRef) else None


def is_users() -> bool:
    return _LIBRARY.get() is not None


def users_library() -> Library:
    from .library import opened

    return opened(_LIBRARY.get())


def _pass_parser() -> Any:
    from . import pass_parser

    return pass_parser.find(load().ffi.lib._lib)


def is_exact() -> bool:
    """Whether LLVM's own pipelines can be run. Asked before forking, every worker inherits the look-up."""
    return is_users() or _pass_parser() is not None


def set_options(*options: str) -> None:
    for option in options:
        if is_users():
            users_library().set_option(option)
        else:
            load().set_option("internalize", option)


def parse(ir: bytes | str, origin: str, context: Any = None) -> LLVMModule:
    if not is_users():
        return parse_in_llvmlite(ir, origin, context)
    try:
        return users_library().parse(escape_stray_bytes(ir).encode() if isinstance(ir, str) else ir, context)
    except RuntimeError as error:
        raise InputError(origin, _parse_failure(ir, str(error))) from None


def parse_in_llvmlite(ir: bytes | str, origin: str, context: Any = None) -> LLVMModule:
    # A shared context would rename the types of the second module read into it.
    context = context or load().create_context()
    try:
        if isinstance(ir, str):
            module = load().parse_assembly(escape_stray_bytes(ir), context)
        else:
            module = load().parse_bitcode(ir, context)
    except (RuntimeError, UnicodeDecodeError) as error:
        raise InputError(origin, _parse_failure(ir, _message(error))) from None
    # LLVM 23 has a new name for this architecture, under which LLVM 22 would not know the target.
    with contextlib.suppress(UnicodeDecodeError):
        if module.triple.startswith("amdgpu"):
            processor, module.triple = processor_in(module.triple), re.sub(r"^[^-]*", "amdgcn", module.triple)
            if processor:
                return parse(_with_target_cpu(str(module), processor), origin, context)
    return module


def _with_target_cpu(text: str, processor: str) -> str:
    """From LLVM 24 on the triple names the processor. Earlier releases want it on each function."""

    def marked(line: re.Match[str]) -> str:
        end = end_of_group(line[0], line.end(1) - line.start())
        end += len(re.findall(r"\A(?: \w*unnamed_addr)?(?: addrspace\(\d+\))?", line[0][end:])[0])
        return f'{line[0][:end]} "target-cpu"="{processor}"{line[0][end:]}'

    return re.sub(rf"(?m)^(define [^@\n]*@{NAME})\(.*", marked, text)


def ungated_context(triple: str) -> Any:
    """A context in which no later -opt-disable acts, since it keeps the pass gate that it first meets."""
    context = load().create_context()
    empty = parse("", "", context)
    empty.triple = triple
    run_passes(empty, ())
    return context


def _message(error: Exception) -> str:
    return error.object.decode(errors="replace") if isinstance(error, UnicodeDecodeError) else str(error)


def _parse_failure(ir: bytes | str, message: str) -> str:
    lines = [line for line in message.splitlines() if line.strip() and not line.endswith("parsing error")]
    first = lines[0][:300] if lines else "LLVM gave no reason"
    if isinstance(ir, str):
        return "invalid IR: " + re.sub(r"^<string>:(\d+):(\d+): error:", r"line \1, column \2:", first)
    versions = _PRODUCER.search(message)
    if "Incompatible epoch" in message or (versions and int(versions[1]) > int(versions[2])):
        return f"bitcode from a newer LLVM than the one that reads it: {first}"
    return f"damaged or unsupported bitcode: {first}"


def verify(module: LLVMModule, origin: str) -> None:
    try:
        module.verify()
        _ = module.triple  # The verifier accepts any bytes there, but llvmlite does not.
    except (RuntimeError, UnicodeDecodeError) as error:
        lines = [line.strip() for line in _message(error).splitlines()]
        raise InputError(origin, f"invalid IR: {' '.join(lines[:2])[:300]}") from None


def link(parts: list[str], origin: str) -> LLVMModule:
    context = users_library().make("ContextCreate") if is_users() else load().create_context()
    modules = [parse(part, origin, context) for part in parts]
    # Pairwise, since each link costs time in proportion to its destination.
    while len(modules) > 1:
        for destination, source in zip(modules[::2], modules[1::2], strict=False):
            try:
                destination.link_in(source)
            except RuntimeError as error:
                raise InputError(origin, f"LLVM cannot link these files: {str(error).strip()}") from None
        modules = modules[::2]
    return modules[0]


def set_roots(module: LLVMModule, kind: Literal["function", "variable"], is_root: Iterable[bool | None]) -> None:
    """Sets linkage so that GlobalDCE starts from each value of this kind or not. None leaves a value alone."""
    root, other = int(load().Linkage.weak_any), int(load().Linkage.internal)
    values = module.functions if kind == "function" else module.global_variables
    advance = _unwrapped("LLVMPY_FunctionsIterNext" if kind == "function" else "LLVMPY_GlobalsIterNext")
    set_linkage = _unwrapped("LLVMPY_SetLinkage")
    for value, wanted in zip(takewhile(bool, map(advance, repeat(values))), is_root, strict=True):
        if wanted is not None:
            set_linkage(value, root if wanted else other)


def _unwrapped(name: str) -> Any:
    """llvmlite's objects and lock cost five times as much as the call itself, and a worker has only one thread."""
    function = getattr(load().ffi.lib, name)
    return getattr(function, "_cfn", function)


def name_of(value: Any) -> str:
    try:
        return str(value.name)
    except UnicodeDecodeError as error:  # llvmlite expects UTF-8, and a name is any bytes.
        return decode(error.object)


def name_unnamed(module: LLVMModule) -> None:
    """Gives `@0` its slot number as a name, which then outlasts the deletion of its neighbours."""
    unnamed = (value for value in module.global_variables if not name_of(value))
    for slot, value in enumerate(unnamed):
        value.name = f"@{slot}"


def variable_sizes(module: LLVMModule) -> list[int]:
    layout = load().create_target_data(module.data_layout or str(_machine(module, "").target_data))
    return [layout.get_abi_size(variable.global_value_type) for variable in module.global_variables]


def emit_object(module: LLVMModule, arch: str = "", level: int = 0) -> bytes:
    processor, features = _processor(arch)
    if is_users():
        return bytes(module.emit_object(processor, features, level))
    load().initialize_all_asmprinters()
    target = load().Target.from_triple(module.triple)
    return bytes(target.create_target_machine(processor, features, level, "pic", "small").emit_object(module))


def _processor(arch: str) -> tuple[str, str]:
    processor, *features = printable(arch).split(":")  # A label is any bytes, and llvmlite takes only UTF-8.
    return processor, ",".join(feature[-1:] + feature[:-1] for feature in features)


def _machine(module: LLVMModule, arch: str) -> Any:
    binding = load()
    processor, attributes = _processor(arch)
    try:
        target = binding.Target.from_triple(module.triple)
    except RuntimeError:  # SPIR has no back end, and IR need not name a triple.
        return binding.Target.from_default_triple().create_target_machine()
    machine = target.create_target_machine(cpu=processor, features=attributes, codemodel="default")
    if not module.data_layout:
        module.data_layout = str(machine.target_data)
    return machine


def _pass_builder(module: LLVMModule, arch: str, level: int) -> Any:
    return load().create_pass_builder(_machine(module, arch), load().create_pipeline_tuning_options(speed_level=level))


def run_pipeline(module: LLVMModule, pipeline: str, arch: str, level: int) -> None:
    """As `opt -passes=` does. It works only if `is_exact`."""
    from . import pass_parser

    if is_users():
        module.run(pipeline, *_processor(arch))
        return
    options = load().create_pipeline_tuning_options(speed_level=level)
    options.loop_vectorization = options.slp_vectorization = level > 1  # As in lld.
    builder, manager = (
        load().create_pass_builder(_machine(module, arch), options),
        load().create_new_module_pass_manager(),
    )
    pass_parser.add(_pass_parser(), builder, manager, pipeline)
    manager.run(module, builder)


def run_passes(module: LLVMModule, passes: Iterable[str], arch: str = "") -> None:
    if is_users():
        module.run(",".join(passes), *_processor(arch))
        return
    manager = load().create_new_module_pass_manager()
    for name in passes:
        getattr(manager, _PASSES[name])()
    manager.run(module, _pass_builder(module, arch, 2))


def run_on_functions(module: LLVMModule, functions: Iterable[LLVMFunction], name: str, arch: str) -> None:
    machine, options = _machine(module, arch), load().create_pipeline_tuning_options(speed_level=2)
    for function in functions:
        manager = load().create_new_function_pass_manager()
        getattr(manager, _PASSES[name])()
        manager.run(function, load().create_pass_builder(machine, options))  # A builder serves only one run.


def run_default_pipeline(module: LLVMModule, arch: str, level: int) -> None:
    if is_users():
        module.run(f"default<O{level}>", *_processor(arch))
        return
    builder = _pass_builder(module, arch, level)
    builder.getModulePassManager().run(module, builder)


def keep_until_exit(module: LLVMModule) -> None:
    """The worker's exit frees a module much faster than LLVM would."""
    _KEPT_UNTIL_EXIT.append(module)


def last_bitcode(module: LLVMModule) -> bytes:
    keep_until_exit(module)
    return bytes(module.as_bitcode())


def print_last(module: LLVMModule) -> str:
    keep_until_exit(module)
    return to_text(module)


def to_text(module: LLVMModule) -> str:
    try:
        return str(module)
    except UnicodeDecodeError as error:  # LLVM escapes everything but an attribute's key.
        return escape_stray_bytes(decode(error.object))
