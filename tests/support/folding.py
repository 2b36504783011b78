"""Random kernels in which a load often folds away, to compare our rebuilt lto<On> with lld's own.

python -m tests.support.folding FIRST_SEED COUNT [LEVEL]
"""

import random
import sys
import tempfile
from pathlib import Path

import internalize

from . import tools
from .generator import HEADER

KERNELS, VARIABLES = 3000, 3
CONSTANTS = (0, 1, 1, 2, 3, 4, 7, 8, 15, 16, 24, 31, 255, 256, -1, -256, 65535)
CALLEES = """
define hidden i32 @mask(i32 %x, i32 %y) #0 {
  %r = and i32 %x, %y
  ret i32 %r
}
define hidden i32 @first(i32 %x, i32 %y) #0 {
  ret i32 %x
}
define hidden i32 @pick(i32 %x, i32 %y) #0 {
  %small = icmp ult i32 %y, 8
  %r = select i1 %small, i32 %y, i32 %x
  ret i32 %r
}
"""


class Kernel:
    """Each step makes a value from recent ones. Only the last is sure to be stored."""

    def __init__(self, chance, number):
        self.chance, self.pick = chance.random, chance.choice
        self.lines, self.block, self.values = ["entry:"], "entry", ["%a", "%b"]
        self.lines += ("%slots = alloca [4 x i32], addrspace(5)", "store i128 0, ptr addrspace(5) %slots, align 4")
        names = [f"@v{number}_{n}" for n in range(VARIABLES)]
        self.values += [self.new(f"load i32, ptr addrspace(1) {name}") for name in names]
        steps = [self.arithmetic] * 10 + [self.shift, self.select, self.branch, self.memory] * 2
        steps += [self.narrow, self.call, self.loop, self.switch]
        for _ in range(chance.randint(4, 16)):
            self.values.append(self.pick(steps)())
        self.text = "\n".join(
            (
                *(f"{name} = protected addrspace(1) global i32 0" for name in names),
                f"define protected amdgpu_kernel void @k{number}(ptr addrspace(1) %out, i32 %a, i32 %b) #0 {{",
                *self.lines,
                f"store i32 {self.values[-1]}, ptr addrspace(1) %out\nret void\n}}\n",
            )
        )

    def new(self, instruction):
        self.lines.append(f"%x{len(self.lines)} = {instruction}")
        return f"%x{len(self.lines) - 1}"

    def value(self):
        return self.pick(self.values[-4:] if self.chance() < 0.8 else self.values)

    def operand(self):
        return self.pick(CONSTANTS) if self.chance() < 0.55 else self.value()

    def arithmetic(self, left=None):
        operation = self.pick(["add", "sub", "mul", "and", "and", "or", "xor"])
        return self.new(f"{operation} i32 {left or self.value()}, {self.operand()}")

    def shift(self):
        return self.new(f"{self.pick(['shl', 'lshr', 'ashr'])} i32 {self.value()}, {self.pick([1, 4, 8, 16, 24, 31])}")

    def narrow(self):
        width = self.pick(["i1", "i8", "i16"])
        short = self.new(f"trunc i32 {self.value()} to {width}")
        return self.new(f"{self.pick(['zext', 'sext'])} {width} {short} to i32")

    def call(self):
        return self.new(f"call i32 @{self.pick(['mask', 'first', 'pick'])}(i32 {self.value()}, i32 {self.operand()})")

    def condition(self):
        relation = self.pick(["eq", "ne", "ult", "ugt", "slt", "sgt"])
        return self.new(f"icmp {relation} i32 {self.value()}, {self.operand()}")

    def select(self):
        return self.new(f"select i1 {self.condition()}, i32 {self.operand()}, i32 {self.operand()}")

    def memory(self):
        pointer, base = self.pick([("ptr addrspace(5)", "%slots"), ("ptr addrspace(1)", "%out")])

        def element():
            index = self.pick([0, 0, 1, self.new(f"and i32 {self.value()}, 3")])
            return f"{pointer} {self.new(f'getelementptr i32, {pointer} {base}, i32 {index}')}"

        place = element()
        self.lines.append(f"store i32 {self.operand()}, {place}")
        return self.new(f"load i32, {element()}")

    def branch(self):
        condition = self.condition()
        return self._two_ways(lambda side, join: f"br i1 {condition}, label %{side}, label %{join}")

    def switch(self):
        def jump(side, join):
            return f"switch i32 {self.value()}, label %{join} [i32 1, label %{side} i32 4, label %{side}]"

        return self._two_ways(jump)

    def _two_ways(self, jump):
        before, side, self.block = self.block, f"side{len(self.lines)}", f"join{len(self.lines)}"
        self.lines += (jump(side, self.block), f"{side}:")
        value = self.arithmetic()
        self.lines += (f"br label %{self.block}", f"{self.block}:")
        return self.new(f"phi i32 [{value}, %{side}], [{self.operand()}, %{before}]")

    def loop(self):
        before, loop, self.block = self.block, f"loop{len(self.lines)}", f"after{len(self.lines)}"
        self.lines += (f"br label %{loop}", f"{loop}:")
        count = self.new(f"phi i32 [0, %{before}], [%{loop}.count, %{loop}]")
        value = self.arithmetic(self.new(f"phi i32 [{self.operand()}, %{before}], [%{loop}.value, %{loop}]"))
        self.lines += (f"%{loop}.value = add i32 {value}, 0", f"%{loop}.count = add nuw i32 {count}, 1")
        again = self.new(f"icmp ult i32 %{loop}.count, {self.pick([2, 5, 40, self.value()])}")
        self.lines += (f"br i1 {again}, label %{loop}, label %{self.block}", f"{self.block}:")
        return value


def kernels(seed):
    chance = random.Random(seed)
    return [Kernel(chance, number).text for number in range(KERNELS)]


def exported(texts, folder, level=2):
    """The variables that the real link exports under the AMDGPU flag, and those that we say it does."""
    source, bitcode, image = (folder / name for name in ("a.ll", "a.bc", "a.co"))
    source.write_text(HEADER + CALLEES + "".join(texts) + 'attributes #0 = { "target-cpu"="gfx90a" }\n')
    tools.run("llvm-as", source, "-o", bitcode)
    options = ("-plugin-opt=mcpu=gfx90a", f"-plugin-opt={tools.FLAG}", f"--lto-O{level}")
    tools.run("ld.lld", "-shared", *options, bitcode, "-o", image)
    [ours] = internalize.symbols([bitcode], tools.options(policy="amdgpu-lto", opt_level=level)).images
    names = tools.run("llvm-nm", "-Dj", image).stdout.split(), [row.name for row in ours.symbols if row.exported]
    return [{name for name in side if name.startswith("v")} for side in names]


def main(first, count, level=2, release=tools.RELEASE):
    tools.RELEASE = release
    kept = false_cleans = false_alarms = 0
    for seed in range(first, first + count):
        with tempfile.TemporaryDirectory() as folder:
            real, ours = exported(kernels(seed), Path(folder), level)
        print(seed, "only ours:", *sorted(ours - real), "only lld's:", *sorted(real - ours), flush=True)
        kept += len(real)
        false_cleans += len(ours - real)
        false_alarms += len(real - ours)
    print(f"{count * KERNELS * VARIABLES} variables, {kept} kept, {false_cleans=}, {false_alarms=}")
    return int(false_cleans + false_alarms > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
