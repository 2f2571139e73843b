"""Reads event files into runs. This is the hot path: what reruns repeat is worked out once and remembered."""

from __future__ import annotations

import unicodedata
from datetime import UTC, datetime
from functools import lru_cache, partial

from msgspec.structs import replace

from airflow_provider_fabric_lineage.common.settings import ErrorMode, SqlMode
from airflow_provider_fabric_lineage.common.times import DAY, iso
from airflow_provider_fabric_lineage.events.caches import SessionCache
from airflow_provider_fabric_lineage.events.dataflow import Dataflow
from airflow_provider_fabric_lineage.events.framing import Rejection, read_events, sole_event
from airflow_provider_fabric_lineage.events.openlineage import ABSENT, BadRecordError, Event, Failure, Parent, RunFacets
from airflow_provider_fabric_lineage.events.redaction import redact_error
from airflow_provider_fabric_lineage.events.runs import Run, State, merge_runs
from airflow_provider_fabric_lineage.events.sessions import Folder
from airflow_provider_fabric_lineage.events.work import WorkReader

__all__ = ["EventReader", "Folder"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEAR_1971, _YEAR_9999 = 31_536_000_000, 253_370_764_800_000
_STATES = {state.name: state for state in State}
# Reading an enum's member from its class is slow.
_START, _COMPLETE, _ABORT = State.START, State.COMPLETE, State.ABORT
_NO_RUN_FACETS = RunFacets()
_NO_PARENT = Parent()


class EventReader:
    """
    Adds files to sets of runs. Text is redacted as it is read, so no run ever holds a credential.

    Without ``statements``, SQL is not parsed, and only the listener's own lineage is read.
    """

    def __init__(self, sql: SqlMode = "masked", errors: ErrorMode = "redacted", *, statements: bool = True) -> None:
        self.events = 0
        self._errors = errors
        self._work = WorkReader(sql, statements)
        self._sessions = SessionCache()
        self._union = lru_cache(4096)(Dataflow.union)

    def read(
        self,
        data: bytes,
        folder: Folder,
        runs: dict[str, Run],
        originals: list[bytes] | None = None,
        *,
        written_at: int | None = None,
        first_line: int = 1,
    ) -> list[Rejection]:
        """``written_at`` is the file's time. ``first_line`` is for data that starts at a ``resume_offset``."""
        event = sole_event(data) if originals is None else None
        if event is None:
            rejections = read_events(data, partial(self._add, folder, written_at, runs), originals, first_line)
            self._work.forget_events()
            return rejections
        try:
            self._add(folder, written_at, runs, event)
        except BadRecordError as error:
            return [Rejection(first_line, str(error))]
        return []

    def _add(self, folder: Folder, written_at: int | None, runs: dict[str, Run], event: Event) -> None:
        if event.run is None or event.job is None or not event.run.run_id or not event.event_time:
            _refuse_unless_static(event)
            self.events += 1
            return
        time = _event_millis(event.event_time)
        if written_at and time > written_at + DAY:
            raise BadRecordError(
                f"eventTime {iso(time)} is more than a day after the file was written, at {iso(written_at)}; "
                "check the clock of what wrote it"
            )
        state = _STATES.get(event.event_type or "") or _state_spelled(event.event_type or "")
        run_id, facets = event.run.run_id.lower(), event.run.facets or _NO_RUN_FACETS
        parent, failure = facets.parent or _NO_PARENT, facets.exception or facets.error_message
        work = self._work.of(run_id, event.job, parent.job.name, event.inputs or [], event.outputs or [])
        run = replace(
            self._sessions.blank_run(parent.run.run_id, (facets, event.producer, folder, work.application)),
            id=run_id,
            action=work.action,
            state=state,
            first=time,
            last=time,
            started=time if state is _START else 0,
            ended=time if state >= _COMPLETE else 0,
            failed=time if state >= _ABORT else 0,
            error=self._error(failure) if failure else "",
            sql=work.sql,
            dataflow=work.dataflow,
        )
        runs[run_id] = merge_runs(runs[run_id], run, self._union) if run_id in runs else run
        self.events += 1

    def _error(self, failure: Failure) -> str:
        message, stack_trace = (
            text if isinstance(text, str) else "" for text in (failure.message, failure.stack_trace)
        )
        return redact_error(message, self._errors, stack_trace)


def _refuse_unless_static(event: Event) -> None:
    """Job and dataset events are valid OpenLineage but describe no run, so they are passed over."""
    if event.event_time and not event.event_type and event.run is None and (event.job or event.dataset is not ABSENT):
        return
    present = {"eventTime": event.event_time, "run.runId": event.run and event.run.run_id, "job.name": event.job}
    missing = ", ".join(name for name, value in present.items() if not value)
    raise BadRecordError(f"this is not an OpenLineage run event: it has no {missing}")


def _state_spelled(text: str) -> State:
    """An unknown state is refused: taken for OTHER, a misspelt FAIL would go unnoticed."""
    state = _STATES.get(unicodedata.normalize("NFKC", text).strip(" \t\r\n.\u200b").upper() or "OTHER")
    if state is None:
        raise BadRecordError(f"eventType is none of {', '.join(_STATES)}")
    return state


def _event_millis(text: str) -> int:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        try:
            # Java's ZonedDateTime adds the zone's name in brackets.
            moment = datetime.fromisoformat(text.partition("[")[0].strip().upper())
        except ValueError:
            raise BadRecordError("eventTime is not an ISO 8601 time such as 2026-01-31T14:00:00Z") from None
    since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
    millis = since.days * DAY + since.seconds * 1000 + since.microseconds // 1000
    if not _YEAR_1971 <= millis < _YEAR_9999:
        raise BadRecordError("eventTime has an impossible year")
    return millis
