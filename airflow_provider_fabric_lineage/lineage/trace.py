"""What feeds a table or a column, and what it feeds, across notebooks, workspaces and shortcuts."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from airflow_provider_fabric_lineage.events.dataflow import WHOLE_TABLE
from airflow_provider_fabric_lineage.lineage.graph import Graph, Job, Origin


class Direction(StrEnum):
    UPSTREAM = "upstream"
    DOWNSTREAM = "downstream"


class Node(NamedTuple):
    """A column, or without one the whole dataset."""

    dataset: str
    column: str = ""


class Edge(NamedTuple):
    """Data flows from ``source`` to ``target`` through ``job``, or through a shortcut, which has no job or origin."""

    source: Node
    target: Node
    job: Job | None
    indirect: bool = False
    origin: Origin | None = None


class Step(NamedTuple):
    """A move to ``node``, by every edge that makes it. Only the ``first`` step to reach a node is continued."""

    node: Node
    edges: list[Edge]
    first: bool


@dataclass(frozen=True, slots=True)
class Trace:
    """``depths`` holds the fewest steps to each node. ``cut`` nodes lead further than the depth limit allowed."""

    start: Node
    direction: Direction
    depths: dict[Node, int]
    steps: dict[Node, list[Step]]
    cut: frozenset[Node]


def sources_of(job: Job) -> list[str]:
    """The other datasets that the job reads, even if only to join or filter."""
    filters = {ref.dataset for refs in job.indirect.values() for ref in refs}
    return sorted((job.read_datasets | filters) - {job.output})


class Network:
    """The graph's edges between datasets and between columns. Spark ignores the case of column names, as this does."""

    def __init__(self, graph: Graph) -> None:
        self._columns: defaultdict[str, dict[str, str]] = defaultdict(dict)
        # A column goes by the spelling of the job that writes it.
        for job in graph.jobs:
            for name in job.columns:
                self._node(job.output, name)
        self.edges = [edge for job in graph.jobs for edge in self._job_edges(job)]
        self.edges += self._shortcut_edges(graph.shortcuts)
        ends = {node.dataset for edge in self.edges for node in (edge.source, edge.target)}
        self.datasets = sorted(ends | {job.output for job in graph.jobs})
        self._leaving: defaultdict[Node, list[Edge]] = defaultdict(list)
        self._entering: defaultdict[Node, list[Edge]] = defaultdict(list)
        for edge in self.edges:
            self._leaving[edge.source].append(edge)
            self._entering[edge.target].append(edge)

    def columns(self, dataset: str) -> list[str]:
        return [name for _, name in sorted(self._columns[dataset].items())]

    def column(self, dataset: str, name: str) -> Node | None:
        known = self._columns[dataset].get(name.casefold())
        return Node(dataset, known) if known else None

    def trace(self, start: Node, direction: Direction, *, indirect: bool = False, depth: int | None = None) -> Trace:
        """Breadth first, and each node once, so cycles end and diamonds do not multiply."""
        depths = {start: 0}
        steps: dict[Node, list[Step]] = {}
        cut = set()
        queue = deque([start])
        while queue:
            node = queue.popleft()
            neighbours = self._neighbours(node, direction, indirect)
            if depths[node] == depth and neighbours:
                cut.add(node)
                continue
            steps[node] = [Step(other, neighbours[other], other not in depths) for other in sorted(neighbours)]
            for step in steps[node]:
                if step.first:
                    depths[step.node] = depths[node] + 1
                    queue.append(step.node)
        return Trace(start, direction, depths, steps, frozenset(cut))

    def _neighbours(self, node: Node, direction: Direction, indirect: bool) -> dict[Node, list[Edge]]:
        if direction is Direction.DOWNSTREAM:
            ends = [(edge.target, edge) for edge in self._leaving[node]]
        elif node.column:
            # A join or a filter decides the table's rows, and so every column's.
            row_edges = [edge._replace(target=node) for edge in self._entering[Node(node.dataset)] if edge.indirect]
            ends = [(edge.source, edge) for edge in (*self._entering[node], *row_edges)]
        else:
            ends = [(edge.source, edge) for edge in self._entering[node] if not edge.indirect]
        neighbours = defaultdict(list)
        for other, edge in ends:
            if other != node and (indirect or not edge.indirect):
                neighbours[other].append(edge)
        return neighbours

    def _job_edges(self, job: Job) -> Iterator[Edge]:
        for dataset in sources_of(job):
            yield Edge(Node(dataset), Node(job.output), job, origin=job.origin(dataset))
        for columns, indirect in ((job.columns, False), (job.indirect, True)):
            # Two spellings of a column make one edge, which is the listener's if either of them is.
            origins: dict[tuple[Node, Node], Origin] = {}
            for name, sources in columns.items():
                for source in sources:
                    pair = self._node(source.dataset, source.column), self._node(job.output, name)
                    if origins.get(pair) is not Origin.LISTENER:
                        origins[pair] = job.origin(source.dataset, source.column, name, indirect)
            yield from (Edge(*pair, job, indirect, origin) for pair, origin in origins.items())

    def _shortcut_edges(self, shortcuts: dict[str, str]) -> Iterator[Edge]:
        """Both ends of a shortcut have the same columns, so a name known at either is known at both."""
        grew = True
        while grew:
            grew = False
            for shortcut, target in shortcuts.items():
                if self._columns[shortcut].keys() != self._columns[target].keys():
                    self._columns[shortcut] |= self._columns[target]
                    self._columns[target] |= self._columns[shortcut]
                    grew = True
        for shortcut, target in shortcuts.items():
            for name in ("", *self.columns(target)):
                yield Edge(self._node(target, name), self._node(shortcut, name), None)

    def _node(self, dataset: str, column: str) -> Node:
        if column in ("", WHOLE_TABLE):
            return Node(dataset)
        return Node(dataset, self._columns[dataset].setdefault(column.casefold(), column))
