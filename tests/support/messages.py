"""Sample messages, and the manual's page of them: `python -m tests.support.messages > docs/messages.md`."""

from internalize.diagnosis.known_causes import KNOWN_CAUSES, Fit
from internalize.diagnosis.messages import messages
from internalize.diagnosis.symptoms import Symptom

from .paths import FIXTURES

NAMED, NAMELESS = (
    [line for line in part.splitlines() if line and not line.startswith("# ")]
    for part in (FIXTURES / "reports/error-lines.txt").read_text().split("# The lines below carry NO symbol name.")
)
_RUNTIMES = {"hip": "HIP", "cuda": "CUDA", "hsa": "ROCr", "sycl": "SYCL", None: "any"}
_SOURCES = {"run": "the library", "header": "its header", "report": "a bug report"}
_START = """# Messages

Search this page for a few words of your error. `internalize diagnose --log FILE` recognises each of these messages, and
[tests the causes](diagnosing.md) against your program. The names and GPUs in the examples stand for any others.
The page is made from [messages.txt](../internalize/diagnosis/messages.txt), which says more about the sources.
"""


def page():
    lines = [_START]
    for symptom in list(Symptom)[:-1]:
        rows = [message for message in messages() if message.symptom == symptom]
        lines += [f"## When {symptom.value}", ""]
        lines += ["| From | Message | Known from |", "|---|---|---|"]
        for row in rows:
            forms = [f"`{form}`" for form in (row.example, *row.names) if form]
            text = ", ".join([*forms, f"error {row.number}"] if row.names else forms)
            text += " (runs that succeed print it too)" if row.is_hint else ""
            source = " and ".join(_SOURCES[word] for word in row.source.split())
            lines.append(f"| {row.layer or _RUNTIMES[row.runtime]} | {text} | {source} |")
        usual = [cause for cause in KNOWN_CAUSES if any(cause.fit(symptom, row.runtime) is Fit.USUALLY for row in rows)]
        lines += [
            "",
            "Usual causes:",
            "",
            *(f"- {cause.why}. Fix: {cause.fix}.".replace("*", "\\*") for cause in usual[:5]),
            "",
        ]
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
