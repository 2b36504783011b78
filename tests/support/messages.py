"""Sample messages, and the manual's page of them: `python -m tests.support.messages > docs/messages.md`."""

from internalize.diagnosis.faults import FAULTS, OUTSIDE, SIGNS
from internalize.diagnosis.messages import messages

from .paths import FIXTURES

NAMED, NAMELESS = (
    [line for line in part.splitlines() if line and not line.startswith("# ")]
    for part in (FIXTURES / "reports/error-lines.txt").read_text().split("# The lines below carry NO symbol name.")
)
_RUNTIMES = {"hip": "HIP", "cuda": "CUDA", "hsa": "ROCr", "sycl": "SYCL", "": "any"}
_SOURCES = {"run": "the library", "header": "its header", "report": "a bug report"}
_START = """# Messages

Search this page for a few words of your error. `internalize diagnose --log FILE` recognises each of these messages, and
[tests the causes](diagnosing.md) against your program. The names and GPUs in the examples stand for any others.
The page is made from [messages.txt](../internalize/diagnosis/messages.txt), which says more about the sources.
"""


def page():
    lines = [_START]
    for sign, meaning in SIGNS.items():
        rows = [message for message in messages() if message.sign == sign]
        lines += [f"## When {meaning}", ""]
        lines += ["| From | Message | Known from |", "|---|---|---|"]
        for row in rows:
            forms = [f"`{form}`" for form in (row.example, *row.names) if form] + [f"error {row.number}"] * bool(
                row.names
            )
            text = ", ".join(forms) + " (runs that succeed print it too)" * row.is_hint
            source = " and ".join(_SOURCES[word] for word in row.source.split())
            lines.append(f"| {row.layer or _RUNTIMES[row.runtime]} | {text} | {source} |")
        usual = [f for f in (*FAULTS.values(), *OUTSIDE.values()) if any(f.gives(sign, r.runtime) == 2 for r in rows)]
        lines += [
            "",
            "Usual causes:",
            "",
            *(f"- {fault.why}. Fix: {fault.fix}.".replace("*", "\\*") for fault in usual[:5]),
            "",
        ]
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
