"""Chains and dominators over the references in a module."""

from __future__ import annotations

from functools import cached_property

import networkx as nx

from ..model import Module
from ..passes.global_dce import roots

_ROOT = "\0"  # No symbol can have this name.


class ReferenceGraph:
    """Every GlobalDCE root hangs from one synthetic root."""

    def __init__(self, module: Module) -> None:
        self._graph = module.graph()
        self._graph.remove_edges_from(list(nx.selfloop_edges(self._graph)))
        self._graph.add_node(_ROOT)
        self._graph.add_edges_from((_ROOT, name) for name in sorted(roots(module)))
        for members in module.comdat_members.values():
            # A ring lets any live member keep the others.
            self._graph.add_edges_from(
                (a, b) for a, b in zip(members, members[1:] + members[:1], strict=True) if a != b
            )

    @cached_property
    def _parents(self) -> dict[str, str]:
        return {child: parent for parent, child in nx.bfs_edges(self._graph, _ROOT)}

    @cached_property
    def _dominator_tree(self) -> nx.DiGraph[str]:
        dominators = nx.immediate_dominators(self._graph, _ROOT)
        return nx.DiGraph((dominator, name) for name, dominator in dominators.items() if name != _ROOT)

    def _path(self, name: str) -> list[str]:
        path = [name]
        while (parent := self._parents[path[-1]]) != _ROOT:
            path.append(parent)
        return path[::-1]

    def chain(self, name: str) -> list[str]:
        """The shortest path to a symbol from a root other than itself; empty if there is none."""
        users = self._graph.predecessors(name) if name in self._graph else ()
        paths = (self._path(user) for user in users if user in self._parents)
        return min(([*path, name] for path in paths if name not in path), key=lambda p: (len(p), p), default=[])

    def keeps_alive(self, name: str) -> list[str]:
        """The symbols that no root reaches except through this one."""
        return sorted(nx.descendants(self._dominator_tree, name)) if name in self._dominator_tree else []
