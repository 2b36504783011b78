"""`policies`: lists the policies and predicates."""

from __future__ import annotations

from ..policy.policies import DRIVER
from ..policy.registry import POLICIES, PREDICATES, RegistryEntry
from .command import Command, Listing


def _listing(*_: object) -> Listing:
    policies = [
        *POLICIES.entries(),
        RegistryEntry(DRIVER, "whichever of these the compiler driver uses by default", False),
    ]
    predicates = PREDICATES.entries()
    document = {
        "policies": [entry._asdict() for entry in policies],
        "predicates": [{"name": e.name, "description": e.description, "plugin": e.plugin} for e in predicates],
    }
    rows = [(e.name, e.description + (f" [{', '.join(e.predicates)}]" if e.predicates else "")) for e in policies]
    preserving = (("predicate", "preserves"), [(entry.name, entry.description) for entry in predicates])
    return Listing(document, [(("policy", "models [with these predicates]"), rows), preserving])


COMMAND = Command("policies", _listing, ("",), arguments=(), usage="", uses=())
