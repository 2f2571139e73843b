"""Dataflows as they come back from a record."""

import pytest

from airflow_provider_fabric_lineage.events.dataflow import ColumnEdge, Dataflow
from airflow_provider_fabric_lineage.ledger import codec
from airflow_provider_fabric_lineage.ledger.fragments import Fragments


def copying(source, output):
    edge = ColumnEdge(output, "amount", source, "amount", direct=True)
    return Dataflow((source,), (output,), (edge,), schemas=((source, ("amount",)),))


def test_a_name_is_held_once_however_often_a_record_repeats_it():
    stored = Fragments(dataflows=[copying("raw", "orders"), copying("orders", "totals")])

    read = codec.decode("key", codec.encode(stored), Fragments)

    assert read == stored
    first, second = read.dataflows
    assert first.columns[0].output is second.columns[0].dataset
    assert first.columns[0].column is second.columns[0].source is second.schemas[0][1][0]


def test_a_malformed_dataflow_is_damage_when_the_record_is_read():
    with pytest.raises(codec.DamagedRecordError, match="record key is damaged"):
        codec.decode("key", codec.encode({"footprints": [{"columns": 1}]}), Fragments)
