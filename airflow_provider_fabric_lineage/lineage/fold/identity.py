"""Gives a stored dataflow the ids of today: corrected, then aliased, then folded by path patterns."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from airflow_provider_fabric_lineage.events.dataflow import ColumnEdge, Dataflow
from airflow_provider_fabric_lineage.events.identity.aliases import DatasetAliases
from airflow_provider_fabric_lineage.events.identity.corrections import corrected_ids
from airflow_provider_fabric_lineage.lineage.rules import ForgottenEdge, Rules

# Pairs of an id as it may have been published and the id that replaces it.
Corrections = frozenset[tuple[str, str]]

_NO_CORRECTIONS: Corrections = frozenset()


class DatasetIds:
    """The ids of one notebook's datasets. A mount means something else in each notebook."""

    def __init__(self, rules: Rules, aliases: DatasetAliases, notebook_id: str) -> None:
        self._rules, self._aliases, self._notebook_id = rules, aliases, notebook_id
        self._known: dict[str, tuple[str, ...]] = {}
        self._changed: set[str] = set()

    def of(self, stored: str) -> tuple[str, ...]:
        """None for what is no dataset, and several for the tables of a sub-query."""
        found = self._known.get(stored)
        if found is None:
            found = corrected_ids(stored, self._notebook_id)
            if self._aliases or self._rules.path_patterns:
                found = tuple(map(self._rules.fold_dataset, map(self._aliases.apply, found)))
            self._known[stored] = found
            if found != (stored,):
                self._changed.add(stored)
        return found

    def forgotten(self, edges: Iterable[ForgottenEdge], by_ids: Callable[[str], str]) -> set[ForgottenEdge]:
        return {
            replace(edge, source=by_ids(source), target=by_ids(target))
            for edge in edges
            for source in self.of(edge.source)
            for target in self.of(edge.target)
        }

    def dataflow(self, stored: Dataflow) -> tuple[Dataflow, Corrections, set[str]]:
        """With its corrections and its sources."""
        if stored.implied_outputs:
            implied = () if stored.outputs else stored.implied_outputs
            stored = replace(
                stored, outputs=stored.outputs or implied, replaced=stored.replaced or implied, implied_outputs=()
            )
        sources = sources_in(stored)
        named = datasets_in(stored) if stored.renamed else (*sources, *stored.outputs)
        for dataset in named:
            if dataset not in self._known:
                self.of(dataset)
        if not self._changed or not (changed := self._changed.intersection(named)):
            return stored, _NO_CORRECTIONS, sources
        pairs = [(self._rules.fold_dataset(old), new[0]) for old in changed if len(new := self.of(old)) == 1]
        dataflow = with_ids(stored, self.of)
        return dataflow, frozenset(pair for pair in pairs if pair[0] != pair[1]), sources_in(dataflow)


def sources_in(dataflow: Dataflow) -> set[str]:
    sources = {*dataflow.inputs}
    for edge in dataflow.columns:
        sources.add(edge.dataset)
    return sources


def datasets_in(dataflow: Dataflow) -> set[str]:
    return sources_in(dataflow).union(dataflow.outputs, *dataflow.renamed)


def with_ids(dataflow: Dataflow, ids_of: Callable[[str], tuple[str, ...]]) -> Dataflow:
    def each(datasets: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted({new for old in datasets for new in ids_of(old)}))

    def only(dataset: str) -> tuple[str, ...]:
        """What is said of a sub-query, such as its columns, holds for none of its tables."""
        return found if len(found := ids_of(dataset)) == 1 else ()

    columns = {
        ColumnEdge(output, edge.column, dataset, edge.source, edge.direct)
        for edge in dataflow.columns
        for output in only(edge.output)
        for dataset in only(edge.dataset)
    }
    feeds = {
        (to, new) for output, old in dataflow.feeds for to in only(output) for new in (ids_of(old) if old else [""])
    }
    return replace(
        dataflow,
        inputs=each(dataflow.inputs),
        outputs=each(dataflow.outputs),
        columns=tuple(sorted(columns)),
        replaced=each(dataflow.replaced),
        dropped=each(dataflow.dropped),
        renamed=tuple(
            sorted({(one, other) for old, new in dataflow.renamed for one in only(old) for other in only(new)})
        ),
        feeds=tuple(sorted(feeds)),
        aliases=tuple(sorted({(new, alias) for old, alias in dataflow.aliases for new in only(old)})),
        schemas=tuple(sorted({(new, names) for old, names in dataflow.schemas for new in only(old)})),
    )
