"""What an event's job and datasets say that its run does. The later events of a run mostly repeat it."""

from __future__ import annotations

from functools import lru_cache, partial

from msgspec import Struct

from airflow_provider_fabric_lineage.common.settings import SqlMode
from airflow_provider_fabric_lineage.events.caches import DataflowCache, SqlCache
from airflow_provider_fabric_lineage.events.dataflow import Dataflow
from airflow_provider_fabric_lineage.events.facets import NO_JOB_FACTS, JobFacts
from airflow_provider_fabric_lineage.events.job_names import (
    DecodeDatabase,
    decode_database,
    is_scan,
    readable_action,
    split_job_name,
    target_in_action,
)
from airflow_provider_fabric_lineage.events.listed import without_reads
from airflow_provider_fabric_lineage.events.openlineage import ABSENT, Dataset, EventJob, JobFacets
from airflow_provider_fabric_lineage.events.sql.reader import reports_statement

_NO_JOB_FACETS = JobFacets()
# An undecoded facet points into its file, and so keeps all of that in memory.
_MOST_EVENTS_HELD = 16


class Work(Struct, gc=False):
    application: str
    action: str
    sql: str
    dataflow: Dataflow


class WorkReader:
    def __init__(self, sql: SqlMode, statements: bool) -> None:
        decode = lru_cache(1024)(decode_database)
        self._sql = SqlCache(sql)
        self._action = lru_cache(16_384)(partial(_action, statements, decode))
        self._target = lru_cache(1024)(target_in_action)
        self._dataflows = DataflowCache(decode)
        self._by_run: dict[str, tuple[object, Work]] = {}

    def of(self, run_id: str, job: EventJob, parent_name: str, inputs: list[Dataset], outputs: list[Dataset]) -> Work:
        told, earlier = (outputs, inputs, job, parent_name), self._by_run.pop(run_id, None)
        if earlier and earlier[0] == told:
            return earlier[1]
        application, name = split_job_name(job.name, parent_name)
        action, scans, has_statement = self._action(name)
        facets = job.facets or _NO_JOB_FACETS
        sql = facets.sql and facets.sql.query
        if outputs and (scans or (facets.job_type and facets.job_type.job_type == "RDD_JOB")):
            outputs = without_reads(outputs, inputs)
        statement = self._sql.statement(sql) if sql and has_statement else None
        if statement and not statement.belongs_to(action):
            statement = None
        target = None if outputs else self._target(name)
        lineage = b"" if facets.lineage is ABSENT else bytes(facets.lineage)
        facts = JobFacts(statement, target, lineage) if statement or target or lineage else NO_JOB_FACTS
        dataflow = self._dataflows.dataflow(inputs, outputs, facts)
        work = Work(application, action, self._sql.text(sql) if sql else "", dataflow)
        if len(self._by_run) >= _MOST_EVENTS_HELD:
            self.forget_events()
        self._by_run[run_id] = told, work
        return work

    def forget_events(self) -> None:
        self._by_run.clear()


def _action(statements: bool, decode: DecodeDatabase, name: str) -> tuple[str, bool, bool]:
    """The readable name, whether it is a scan, and whether its statement is to be parsed."""
    readable = readable_action(name, decode)
    return readable, is_scan(readable), statements and reports_statement(readable)
