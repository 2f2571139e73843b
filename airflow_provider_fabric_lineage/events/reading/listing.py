"""The datasets that an event lists among its inputs and outputs, and what they alone say of its dataflow."""

from __future__ import annotations

from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from airflow_provider_fabric_lineage.events.dataflow import Dataflow, joined, sorted_set
from airflow_provider_fabric_lineage.events.identity.onelake import ONELAKE
from airflow_provider_fabric_lineage.events.identity.sources import identify
from airflow_provider_fabric_lineage.events.job_names import decode_database
from airflow_provider_fabric_lineage.events.openlineage import NO_FACETS, Dataset, Identifier, Lifecycle, Symlinks

_REPLACING = ("CREATE", "OVERWRITE", "TRUNCATE")

_Pairs = tuple[tuple[str, str], ...]
# Namespace, name, and the two facets that say which dataset it is and what became of it.
_Entry = tuple[str, str, Symlinks | None, Lifecycle | None]


class Listing(Struct, gc=False):
    """``dataflow`` lacks what lineage facets and the job add."""

    dataflow: Dataflow
    # Of the inputs and then the outputs. None where the event names no one dataset.
    ids: list[str | None]
    # Each dataset with its other ids, in OneLake too.
    aliases: list[tuple[str, str]]


class ListingReader:
    def __init__(self) -> None:
        self._identify = lru_cache(1024)(identify)
        self._labels = lru_cache(256)(_labels)
        # The runs of one statement list the same datasets, and differ in their lineage facets.
        self._listing = lru_cache(16)(self._work_out)

    def of(self, datasets: list[Dataset], first_output: int) -> Listing:
        entries = []
        for dataset in datasets:
            facets = dataset.facets or NO_FACETS
            entries.append((dataset.namespace, dataset.name, facets.symlinks, facets.lifecycle_state_change))
        return self._listing(first_output, *entries)

    def _work_out(self, first_output: int, *entries: _Entry) -> Listing:
        ids: list[str | None] = []
        read: list[str] = []
        aliases: list[tuple[str, str]] = []
        labels: _Pairs = ()
        for namespace, name, symlinks, _ in entries:
            identity, links = self._identify(namespace, name), (symlinks and symlinks.identifiers) or ()
            if found := identity.id:
                # A path in OneLake is the identity, so its symlinks only give display names.
                if not found.startswith(ONELAKE) or namespace.startswith("fabric-"):
                    found, others = self._follow(found, identity.as_written, namespace, links)
                    aliases += [(found, other) for other in others if other != found]
                for link in links:
                    labels = joined(labels, self._labels(found.partition("/Tables/")[0], link.name.partition(".")[0]))
            if len(ids) < first_output:
                read += (found,) if found else identity.reads
            ids.append(found)
        dataflow = _dataflow(read, labels, ids[first_output:], entries[first_output:])
        if aliases:
            outside = [pair for pair in aliases if not pair[0].startswith(ONELAKE)]
            dataflow = replace(dataflow, aliases=sorted_set(outside))
        return Listing(dataflow, ids, aliases)

    def _follow(
        self, found: str, as_written: str | None, namespace: str, links: tuple[Identifier, ...]
    ) -> tuple[str, list[str]]:
        """The id that counts, and all that the dataset goes by."""
        linked = [other for link in links if (other := self._identify(link.namespace, link.name).id)]
        in_onelake = [other for other in linked if other.startswith(ONELAKE) and namespace.startswith("fabric-")]
        return (*in_onelake, found)[0], [*linked, found, as_written or found]


def without_reads(outputs: list[Dataset], inputs: list[Dataset]) -> list[Dataset]:
    """The outputs of a scan, less those that only repeat what it read."""
    read = {(dataset.namespace, dataset.name) for dataset in inputs}
    return [
        dataset
        for dataset in outputs
        if (dataset.namespace, dataset.name) not in read or (dataset.facets and dataset.facets.lifecycle_state_change)
    ]


def _dataflow(read: list[str], labels: _Pairs, outputs: list[str | None], entries: tuple[_Entry, ...]) -> Dataflow:
    written, replaced, dropped, renamed = [], [], [], []
    for position, found in enumerate(outputs):
        if not found:
            continue
        written.append(found)
        if lifecycle := entries[position][3]:
            change, previous = (lifecycle.lifecycle_state_change or "").upper(), lifecycle.previous_identifier
            if change in _REPLACING:
                replaced.append(found)
            elif change == "DROP":
                dropped.append(found)
            elif change == "RENAME" and previous and (before := identify(previous.namespace, previous.name).id):
                renamed += [(before, found)] if before != found else []
    dataflow = Dataflow(sorted_set(read), sorted_set(written), replaced=sorted_set(replaced), labels=labels)
    if dropped or renamed:
        return replace(dataflow, dropped=sorted_set(dropped), renamed=sorted_set(renamed))
    return dataflow


def _labels(dataset: str, database: str) -> _Pairs:
    """The names of a table's workspace and item, which its symlink has as an encoded database."""
    if not dataset.startswith(ONELAKE) or not (names := decode_database(database)):
        return ()
    workspace, item = (*dataset.split("/", 4)[2:4], "")[:2]
    return (ONELAKE + workspace, names[0]), (f"{ONELAKE}{workspace}/{item}", names[1])
