"""The datasets that an event lists among its inputs and outputs, and what they alone say of its dataflow."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec

from airflow_provider_fabric_lineage.events.dataflow import Dataflow, sorted_set
from airflow_provider_fabric_lineage.events.identity.onelake import ONELAKE
from airflow_provider_fabric_lineage.events.identity.sources import identify
from airflow_provider_fabric_lineage.events.job_names import DecodeDatabase
from airflow_provider_fabric_lineage.events.openlineage import Dataset, Identifier, Lifecycle, Symlinks

_REPLACING = ("CREATE", "OVERWRITE", "TRUNCATE")

_Pairs = tuple[tuple[str, str], ...]


class Listed(msgspec.Struct, frozen=True, eq=False, gc=False):
    """``id`` is None where the event names no one dataset. ``reads`` is then what its query reads."""

    # Namespace and name, as the event gave them.
    named: tuple[str, str]
    id: str | None
    reads: tuple[str, ...]
    aliases: _Pairs = ()
    labels: _Pairs = ()
    # For an output: its lifecycle state, and the id that it had before a rename.
    change: str = ""
    renamed_from: str | None = None


def without_reads(outputs: list[Dataset], inputs: list[Dataset]) -> list[Dataset]:
    """The outputs of a scan, less those that only repeat what it read."""
    read = {(dataset.namespace, dataset.name) for dataset in inputs}
    return [
        dataset
        for dataset in outputs
        if (dataset.namespace, dataset.name) not in read or (dataset.facets and dataset.facets.lifecycle_state_change)
    ]


def listed(
    decode: DecodeDatabase, namespace: str, name: str, symlinks: Symlinks | None, lifecycle: Lifecycle | None
) -> Listed:
    identity = identify(namespace, name)
    if not (found := identity.id):
        return Listed((namespace, name), None, identity.reads)
    links = (symlinks and symlinks.identifiers) or ()
    aliases: _Pairs = ()
    # A path in OneLake is the identity, so its symlinks only give display names.
    if not found.startswith(ONELAKE) or namespace.startswith("fabric-"):
        others = [other for link in links if (other := identify(link.namespace, link.name).id)]
        if namespace.startswith("fabric-"):
            found = next((other for other in others if other.startswith(ONELAKE)), found)
        aliases = tuple((found, each) for each in (*others, identity.id, identity.as_written) if each and each != found)
    labels = _labels(found, links, decode) if links else ()
    if not lifecycle:
        return Listed((namespace, name), found, (found,), aliases, labels)
    change, previous = (lifecycle.lifecycle_state_change or "").upper(), lifecycle.previous_identifier
    before = identify(previous.namespace, previous.name).id if previous and change == "RENAME" else None
    return Listed((namespace, name), found, (found,), aliases, labels, change, None if before == found else before)


def table_dataflow(first_output: int, *datasets: Listed) -> Dataflow:
    """Of inputs and then outputs, without what lineage facets and the job add."""
    read: list[str] = []
    aliases: list[tuple[str, str]] = []
    labels: list[tuple[str, str]] = []
    for each in datasets[:first_output]:
        read += each.reads
        aliases += each.aliases
        labels += each.labels
    written, replaced, dropped, renamed = [], [], [], []
    for each in datasets[first_output:]:
        aliases += each.aliases
        labels += each.labels
        if each.id:
            written.append(each.id)
            if each.change in _REPLACING:
                replaced.append(each.id)
            elif each.change == "DROP":
                dropped.append(each.id)
            elif each.renamed_from:
                renamed.append((each.renamed_from, each.id))
    return Dataflow(
        inputs=sorted_set(read),
        outputs=sorted_set(written),
        replaced=sorted_set(replaced),
        dropped=sorted_set(dropped),
        renamed=sorted_set(renamed),
        aliases=sorted_set([pair for pair in aliases if not pair[0].startswith(ONELAKE)]),
        labels=sorted_set(labels),
    )


def _labels(dataset: str, links: Sequence[Identifier], decode: DecodeDatabase) -> _Pairs:
    """The names of a table's workspace and item, which its symlink has as an encoded database."""
    labels: _Pairs = ()
    for link in links if dataset.startswith(ONELAKE) else ():
        if names := decode(link.name.partition(".")[0]):
            workspace, item = (*dataset.split("/", 4)[2:4], "")[:2]
            labels += (ONELAKE + workspace, names[0]), (f"{ONELAKE}{workspace}/{item}", names[1])
    return labels
