"""What one reader remembers, so that what a rerun repeats is compared rather than worked out again."""

from __future__ import annotations

from functools import lru_cache, partial

from msgspec import Raw

from airflow_provider_fabric_lineage.common.settings import SqlMode
from airflow_provider_fabric_lineage.events.dataflow import EMPTY, Dataflow
from airflow_provider_fabric_lineage.events.facets import (
    NO_JOB_FACTS,
    JobFacts,
    has_lineage,
    undecoded_facets,
    with_facets,
)
from airflow_provider_fabric_lineage.events.job_names import DecodeDatabase
from airflow_provider_fabric_lineage.events.listed import listed, table_dataflow
from airflow_provider_fabric_lineage.events.openlineage import NO_FACETS, Dataset, RunFacets
from airflow_provider_fabric_lineage.events.redaction import MAX_SQL_READ, kept_sql, mask_literals
from airflow_provider_fabric_lineage.events.runs import Run
from airflow_provider_fabric_lineage.events.sessions import Folder, blank_run
from airflow_provider_fabric_lineage.events.sql.reader import read_statement
from airflow_provider_fabric_lineage.events.sql.statements import UNREADABLE, Statement

_MOST_BYTES = 32 * 1024 * 1024
_BYTES_PER_ENTRY = 2000
# The events of one statement, and those of one session, come in a few forms with different facets.
_MOST_VARIANTS = 16
_MOST_SESSIONS = 1024
_MOST_STATEMENTS = 4096

# Run facets, producer, folder and application.
_Told = tuple[RunFacets, str | None, Folder, str]
_Variant = tuple[list[Raw], JobFacts, Dataflow]


class SessionCache:
    def __init__(self) -> None:
        self._seen: dict[str, list[tuple[_Told, Run]]] = {}

    def blank_run(self, session_id: str, told: _Told) -> Run:
        variants = self._seen.get(session_id, ())
        for seen, blank in variants:
            if seen == told:
                return blank
        blank = blank_run(*told)
        if len(self._seen) >= _MOST_SESSIONS:
            self._seen.clear()
        # A failure belongs to one run, and its message may be huge.
        if not (told[0].exception or told[0].error_message):
            self._seen[session_id] = [(told, blank), *variants[: _MOST_VARIANTS - 1]]
        return blank


class DataflowCache:
    """Looks up by the datasets and then compares their facets, which costs far less than hashing those."""

    def __init__(self, decode: DecodeDatabase) -> None:
        self._listed = lru_cache(65_536)(partial(listed, decode))
        self._seen: dict[tuple[object, ...], tuple[Dataflow, list[_Variant] | None]] = {}
        self._bytes = 0

    def dataflow(self, inputs: list[Dataset], outputs: list[Dataset], job: JobFacts) -> Dataflow:
        if not inputs and not outputs and job is NO_JOB_FACTS:
            return EMPTY
        if self._bytes > _MOST_BYTES:
            self._seen, self._bytes = {}, 0
        datasets, first_output, found = inputs + outputs, len(inputs), []
        for dataset in datasets:
            facets = dataset.facets or NO_FACETS
            found.append(self._listed(dataset.namespace, dataset.name, facets.symlinks, facets.lifecycle_state_change))
        key = first_output, *found
        if (seen := self._seen.get(key)) is None:
            seen = self._seen[key] = table_dataflow(found, first_output), None
            self._bytes += _BYTES_PER_ENTRY
        tables, variants = seen
        if job is NO_JOB_FACTS and not has_lineage(outputs):
            return tables
        if variants is None:
            # Most notebooks run once in a task, so copies are only made of facets whose datasets come again.
            self._seen[key] = tables, []
            return with_facets(tables, datasets, found, first_output, job)
        texts = undecoded_facets(datasets)
        for seen_texts, seen_job, dataflow in variants:
            if seen_texts == texts and (seen_job is job or seen_job == job):
                return dataflow
        dataflow = with_facets(tables, datasets, found, first_output, job)
        # An undecoded facet points into its file, and would hold all of that in memory.
        variants[:] = ([*map(Raw.copy, texts)], job, dataflow), *variants[: _MOST_VARIANTS - 1]
        self._bytes += _BYTES_PER_ENTRY + sum(map(len, texts)) + len(job.lineage)
        return dataflow


class SqlCache:
    """Reruns differ only in their literals, so a statement is remembered by its masked text."""

    def __init__(self, mode: SqlMode) -> None:
        self._mode = mode
        self._masked = lru_cache(1024)(mask_literals)
        self._kept = lru_cache(1024)(partial(kept_sql, mode=mode))
        self._statements: dict[str, Statement | None] = {}

    def text(self, sql: str) -> str:
        """The same as ``redact_sql``."""
        if self._mode == "off" or len(sql) > MAX_SQL_READ:
            return ""
        return self._kept(self._masked(sql) if self._mode == "masked" else sql)

    def statement(self, sql: str) -> Statement | None:
        if len(sql) > MAX_SQL_READ:
            return UNREADABLE
        key = self._masked(sql) or sql
        if key not in self._statements:
            if len(self._statements) >= _MOST_STATEMENTS:
                self._statements.clear()
            self._statements[key] = read_statement(sql)
        return self._statements[key]
