"""What a reader remembers never changes what it reads."""

import gzip
import random

import pytest

from airflow_provider_fabric_lineage.events.reader import EventReader, Folder
from tests.spark.replay import RECORDINGS


@pytest.mark.parametrize(("listener", "statements"), [("1.37.0", False), ("1.53.0", True)])
def test_one_reader_for_real_events_in_any_order_gives_what_a_new_reader_for_each_does(listener, statements):
    events = [
        (line, Folder.of(path.as_posix()))
        for path in sorted((RECORDINGS / listener).rglob("*.json.gz"))
        for line in gzip.decompress(path.read_bytes()).splitlines()
    ]
    reader, remembered, fresh = EventReader(statements=statements), {}, {}

    for line, folder in events:
        assert EventReader(statements=statements).read(line, folder, fresh) == []
    for line, folder in (*events, *random.Random(17).sample(events, len(events))):
        reader.read(line, folder, remembered)

    assert len(fresh) > 300
    assert remembered == fresh
