"""What one reader remembers, so that what a rerun repeats is compared rather than worked out again."""

from __future__ import annotations

from functools import lru_cache, partial

from msgspec import Raw
from msgspec.structs import asdict, replace

from airflow_provider_fabric_lineage.common.settings import SqlMode
from airflow_provider_fabric_lineage.events.dataflow import EMPTY, Dataflow
from airflow_provider_fabric_lineage.events.facets import (
    NO_JOB_FACTS,
    JobFacts,
    has_lineage,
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
# A run's and its sibling's. Most notebooks run once in a task, and their facets are not worth copying.
_MISSES_OF_A_FIRST_RUN = 2
_MOST_SESSIONS = 1024
_MOST_STATEMENTS = 4096

# Run facets, producer, folder and application.
_Told = tuple[RunFacets, str | None, Folder, str]
# Outputs, inputs, job, and the dataflow that they give.
_Variant = tuple[list[Dataset], list[Dataset], JobFacts, Dataflow]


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
    """Looks up by two names and then compares, which costs far less than hashing everything."""

    def __init__(self, decode: DecodeDatabase) -> None:
        self._listed = lru_cache(65_536)(partial(listed, decode))
        self._table_dataflow = lru_cache(256)(table_dataflow)
        self._seen: dict[tuple[str, str], list[_Variant]] = {}
        self._misses: dict[tuple[str, str], int] = {}
        self._bytes = 0

    def dataflow(self, inputs: list[Dataset], outputs: list[Dataset], job: JobFacts) -> Dataflow:
        key = inputs[0].name if inputs else "", outputs[0].name if outputs else job.implied_output or ""
        for seen_outputs, seen_inputs, seen_job, dataflow in self._seen.get(key, ()):
            if seen_outputs == outputs and seen_inputs == inputs and (seen_job is job or seen_job == job):
                return dataflow
        dataflow = self._work_out(inputs, outputs, job)
        if self._bytes > _MOST_BYTES:
            self._seen, self._misses, self._bytes = {}, {}, 0
        self._bytes += _BYTES_PER_ENTRY
        misses = self._misses[key] = self._misses.get(key, 0) + 1
        if misses > _MISSES_OF_A_FIRST_RUN:
            variant = [*map(self._detached, outputs)], [*map(self._detached, inputs)], job, dataflow
            self._seen[key] = [variant, *self._seen.get(key, ())[: _MOST_VARIANTS - 1]]
            self._bytes += len(job.lineage)
        return dataflow

    def _work_out(self, inputs: list[Dataset], outputs: list[Dataset], job: JobFacts) -> Dataflow:
        if not inputs and not outputs and job is NO_JOB_FACTS:
            return EMPTY
        datasets, found = inputs + outputs, []
        for dataset in datasets:
            facets = dataset.facets or NO_FACETS
            found.append(self._listed(dataset.namespace, dataset.name, facets.symlinks, facets.lifecycle_state_change))
        tables = self._table_dataflow(len(inputs), *found)
        if job is NO_JOB_FACTS and not has_lineage(outputs):
            return tables
        return with_facets(tables, datasets, found, len(inputs), job)

    def _detached(self, dataset: Dataset) -> Dataset:
        """An undecoded facet points into its file, and would hold all of that in memory."""
        if not (facets := dataset.facets):
            return dataset
        texts = {name: text.copy() for name, text in asdict(facets).items() if isinstance(text, Raw)}
        self._bytes += sum(map(len, texts.values()))
        return replace(dataset, facets=replace(facets, **texts))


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
