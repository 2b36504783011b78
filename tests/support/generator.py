"""Seeded random device programs: every linkage and visibility, and uses that do and do not last."""

import random
from dataclasses import dataclass, field

HEADER = (
    'target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-'
    "p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-"
    'v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"\n'
    'target triple = "amdgcn-amd-amdhsa"\n'
)
GLOBAL = "ptr addrspace(1)"
SPELLINGS = ["{}"] * 8 + [
    "{} x",
    "{}*",
    "é{}",
    "{}.a$",
    "{}; comdat",
    "__asan_{}",
    "__sanitizer_{}",
    "7{}",
    "{}[0]",
]
SHARED = ["weak", "weak_odr", "linkonce", "linkonce_odr", "linkonce_odr", "available_externally"]
KEYWORDS = ["global"] * 5 + ["constant"] * 3 + ["externally_initialized global"]
KINDS = (
    ["number"] * 5 + ["pointer"] * 2 + ["function"] * 4 + ["kernel"] * 2 + ["ctor", "variable alias", "function alias"]
)


def ref(name):
    return '@"' + "".join(f"\\{b:02X}" if b > 126 or b in b'"\\' else chr(b) for b in name.encode()) + '"'


@dataclass
class Program:
    modules: list
    names: list
    keep: list
    """Patterns for the public API list."""


def generate(seed, units=1):
    rng = random.Random(seed)
    kinds = {rng.choice(SPELLINGS).format(f"s{n}"): rng.choice(KINDS) for n in range(rng.randint(5, 18))}
    homes = {name: rng.randrange(units) for name in kinds}
    keywords = {name: rng.choice(KEYWORDS) for name in kinds}
    modules = [_Unit(rng, kinds, homes, keywords, number).text() for number in range(units)]
    keep = rng.sample(
        ["s1*", "s[2-4]", "s?", "*x", "s5\\*", "[!s]*", "s[^0-7]", "é*", "s0", "s{1,2}"], rng.randint(0, 2)
    )
    return Program(modules, list(kinds), keep)


@dataclass
class _Unit:
    rng: random.Random
    kinds: dict
    homes: dict
    keywords: dict
    number: int
    linkage: dict = field(default_factory=dict)
    """For each name in this unit; None for a declaration."""
    comdats: dict = field(default_factory=dict)
    objects: set = field(default_factory=set)

    def chance(self, p):
        return self.rng.random() < p

    def text(self):
        for name in self.kinds:
            if self.homes[name] == self.number and self.chance(0.95):
                self.linkage[name] = self.rng.choice(["external"] * 9 + SHARED + ["internal", "internal", "private"])
            elif self.chance(0.2):
                self.linkage[name] = self.rng.choice([*SHARED, "internal"])
            elif self.chance(0.5) and self.kinds[name] not in ("kernel", "ctor"):
                self.linkage[name] = None
        ordered = sorted(self.linkage, key=lambda name: "alias" in self.kinds[name])
        lines = [self.symbol(name) for name in ordered]
        lines += [f"${ref(name)[1:]} = comdat {kind}" for name, kind in self.comdats.items()]
        return HEADER + "\n".join([*lines, *self.lists(), *self.metadata()]) + "\n"

    def pick(self, *kinds, before=None):
        names = list(self.linkage)[: list(self.linkage).index(before)] if before else list(self.linkage)
        fitting = [name for name in names if self.kinds[name] in kinds]
        return ref(self.rng.choice(fitting)) if fitting else None

    def prefix(self, linkage):
        if linkage in ("internal", "private"):
            return linkage
        visibility = self.rng.choice(["", "dso_local", "protected", "protected", "protected", "hidden", "hidden"])
        exported = "dllexport" if visibility != "hidden" and linkage == "external" and self.chance(0.05) else ""
        return f"{'' if linkage == 'external' else linkage} {visibility} {exported}"

    def comdat(self, name):
        linkage = self.linkage[name]
        if linkage == "available_externally" or not self.chance(0.5 if "odr" in linkage else 0.12):
            return ""
        # A group that other units share holds only its own key there, as with a C++ inline function.
        own = linkage in SHARED and self.chance(0.6)
        group = name if own else f"group{self.rng.randrange(2)}.{self.number}"
        self.comdats.setdefault(group, "any" if own or self.chance(0.8) else "nodeduplicate")
        return f"comdat(${ref(group)[1:]})"

    def symbol(self, name):
        kind, linkage = self.kinds[name], self.linkage[name]
        is_function = kind.startswith("function")
        if "alias" in kind and linkage is not None:
            wanted = ("function", "function alias") if is_function else ("number", "variable alias")
            targets = sorted(n for n in self.objects if self.kinds[n] in wanted)
            if targets and linkage != "available_externally":
                if linkage not in ("weak", "linkonce"):
                    self.objects.add(name)
                shape = "i32 (i32), ptr" if is_function else f"i32, {GLOBAL}"
                return f"{ref(name)} = {self.prefix(linkage)} alias {shape} {ref(self.rng.choice(targets))}"
            self.linkage[name] = linkage = None
        if linkage is None:
            prefix = self.rng.choice(["external"] * 6 + ["external hidden", "external protected", "extern_weak"])
            if is_function:
                return f"declare {prefix} i32 {ref(name)}(i32)"
            return f"{ref(name)} = {prefix} addrspace(1) global {GLOBAL if kind == 'pointer' else 'i32'}"
        if linkage != "available_externally":
            self.objects.add(name)
        unnamed = self.rng.choice(["", "", "unnamed_addr", "local_unnamed_addr"])
        return self.variable(name, unnamed) if kind in ("number", "pointer") else self.function(name, unnamed)

    def variable(self, name, unnamed):
        linkage = self.linkage[name]
        if self.kinds[name] == "number" and linkage == "weak" and self.chance(0.3):
            self.objects.discard(name)
            return f"{ref(name)} = {self.prefix('common')} addrspace(1) global i32 0"
        value = f"i32 {self.rng.randrange(3)}"
        if self.kinds[name] == "pointer":
            value = f"{GLOBAL} {self.pick('number', 'variable alias', 'pointer') or 'null'}"
        keyword = self.keywords[name]
        extras = ['section "data.x"' if keyword == "global" and self.chance(0.05) else "", self.comdat(name)]
        return ", ".join(
            [
                f"{ref(name)} = {self.prefix(linkage)} {unnamed} addrspace(1) {keyword} {value}",
                *filter(None, extras),
            ]
        )

    def function(self, name, unnamed):
        kind = self.kinds[name]
        head, end = {
            "function": (f"i32 {ref(name)}(i32 %v0)", "ret i32 {}"),
            "kernel": (
                f"amdgpu_kernel void {ref(name)}({GLOBAL} %out, i32 %v0)",
                f"store i32 {{}}, {GLOBAL} %out\nret void",
            ),
            "ctor": (f"void {ref(name)}()", "ret void"),
        }[kind]
        count = self.rng.randrange(2 if kind == "ctor" else 5)
        body = ["%v0 = add i32 0, 1"] if kind == "ctor" and count else []
        body += [self.statement(name, n) for n in range(1, count + 1)]
        attributes = self.rng.choice(["", "", "", "noinline", "noinline optnone", "alwaysinline"])
        prefix = self.prefix(self.linkage[name])
        return "\n".join(
            [
                f"define {prefix} {head} {unnamed} {attributes} {self.comdat(name)} {{",
                *body,
                end.format(f"%v{count}"),
                "}",
            ]
        )

    def statement(self, owner, n):
        """Code that computes %v<n> from %v<n-1>."""
        old, new, t = f"%v{n - 1}", f"%v{n}", f"%t{n}"
        number, other = (self.pick("number", "variable alias") for _ in range(2))
        pointer = self.pick("pointer")
        callee = self.pick("function", before=owner if self.kinds[owner] == "function" else None)
        if self.kinds[owner] == "kernel" and self.chance(0.3):
            callee = self.pick("function alias") or callee
        same, add = f"{new} = add i32 {old}, 0", f"{new} = add i32 {old}, {t}"

        def guarded(condition):
            return (
                f"{condition}\nbr i1 {t}.c, label %then{n}, label %done{n}\nthen{n}:\n"
                f"store i32 {old}, {GLOBAL} {number}\nbr label %done{n}\ndone{n}:\n{same}"
            )

        choices = [f'call void asm sideeffect "; {ref(owner)[0]}s0", ""()\n{same}']
        if number:
            load = f"{t} = load i32, {GLOBAL} {number}"
            choices += [
                f"{load}\n{add}",
                f"{load}\n{add}",
                f"{load}\n{same}",
                f"{load}\n{t}.z = sub i32 {t}, {t}\n{new} = add i32 {old}, {t}.z",
                f"{t} = load volatile i32, {GLOBAL} {number}\n{same}",
                f"store i32 {old}, {GLOBAL} {number}\n{same}",
                f"{t}.a = alloca {GLOBAL}, addrspace(5)\nstore {GLOBAL} {number}, ptr addrspace(5) {t}.a\n{same}",
                guarded(f"{t}.c = icmp eq i32 1, 2"),
                guarded(f"{t}.c = icmp eq i32 {old}, 7"),
                guarded(f"{t} = load i32, {GLOBAL} {other}\n{t}.c = icmp eq i32 {t}, 1"),
            ]
        if pointer:
            choices.append(f"{t}.p = load {GLOBAL}, {GLOBAL} {pointer}\n{t} = load i32, {GLOBAL} {t}.p\n{add}")
        if pointer and number:
            choices.append(f"store {GLOBAL} {number}, {GLOBAL} {pointer}\n{same}")
        if callee:
            choices += [
                f"{t} = call i32 {callee}(i32 {argument})\n{use}" for argument in (old, "3") for use in (add, add, same)
            ]
        return self.rng.choice(choices)

    def lists(self):
        defined = [name for name, linkage in self.linkage.items() if linkage not in (None, "available_externally")]

        def flat(name):
            is_data = self.kinds[name] in ("number", "pointer", "variable alias")
            return f"ptr addrspacecast ({GLOBAL} {ref(name)} to ptr)" if is_data else f"ptr {ref(name)}"

        for array in ("llvm.used", "llvm.compiler.used"):
            if members := [flat(name) for name in defined if self.chance(0.07)]:
                value = f"[{len(members)} x ptr] [{', '.join(members)}]"
                yield f'@{array} = appending addrspace(1) global {value}, section "llvm.metadata"'
        entry = "{ i32, ptr, ptr }"
        array = self.rng.choice(["llvm.global_ctors", "llvm.global_ctors", "llvm.global_dtors"])
        if entries := [f"{entry} {{ i32 65535, ptr {ref(n)}, ptr null }}" for n in defined if self.kinds[n] == "ctor"]:
            yield f"@{array} = appending addrspace(1) global [{len(entries)} x {entry}] [{', '.join(entries)}]"

    def metadata(self):
        if number := self.pick("number"):
            yield f"!not.a.use = !{{!0}}\n!0 = !{{{GLOBAL} {number}}}"
