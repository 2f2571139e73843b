"""Adds whole sessions to the flows of a notebook."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from operator import attrgetter

from msgspec.structs import replace

from airflow_provider_fabric_lineage.events.dataflow import EMPTY
from airflow_provider_fabric_lineage.events.runs import Run, merge_runs
from airflow_provider_fabric_lineage.lineage.fold.flows import NEVER, NO_FAILURE, NO_SQL, Failure, Flow, Sightings, Step
from airflow_provider_fabric_lineage.lineage.fold.identity import DatasetIds
from airflow_provider_fabric_lineage.lineage.fold.loads import SESSION_START, Link, replay
from airflow_provider_fabric_lineage.lineage.fold.sessions import Session, SessionKey, session_of

_FIRST, _LAST, _START = attrgetter("first"), attrgetter("last"), attrgetter("start")
_SHAPE, _ENDED, _ID = attrgetter("dataflow", "action", "state"), attrgetter("ended"), attrgetter("id")


def fold_sessions(flows: dict[str, Flow], sessions: list[Session], ids: DatasetIds) -> None:
    for session in sessions if flows else ():
        for run in session.all_runs:
            flows.pop(run.id, None)
    for group in reruns(sessions):
        for position, link in enumerate(replay(group[0], ids)):
            if not link:
                continue
            if len(group) == 1:
                run = group[0].runs[position]
                flow = _flow(link, run, run.first, _load_start(link, group[0]))
            else:
                flow = _flow_of_reruns(link, position, group)
            if (known := flows.setdefault(link.flow, flow)) is not flow:
                known.absorb(flow)


def reruns(sessions: list[Session]) -> Iterable[list[Session]]:
    """Groups of sessions with one shape, which need only one replay."""
    if len(sessions) == 1:
        return [sessions]
    groups: dict[object, list[Session]] = {}
    for session in sessions:
        # A run that has not ended is a flow of its own.
        shape = tuple(map(_SHAPE if all(map(_ENDED, session.runs)) else _ID, session.runs))
        groups.setdefault((shape, session.order), []).append(session)
    return groups.values()


def only_adds(key: SessionKey, before: list[Run], after: list[Run], ids: DatasetIds) -> bool:
    """False when later events took something back, so that flows which hold ``before`` must be folded anew."""
    grown = {run.id: run for run in after}
    if any(run.id not in grown or merge_runs(run, grown[run.id]) != grown[run.id] for run in before):
        return False
    old, new = session_of(key, before), session_of(key, after)
    places = _places(new, ids)
    return old.start == new.start and all(
        run_id in places and places[run_id][0] == step and places[run_id][1] >= since
        for run_id, (step, since) in _places(old, ids).items()
    )


def _places(session: Session, ids: DatasetIds) -> dict[str, tuple[tuple[str, bool], int]]:
    return {
        run.id: ((link.step, link.cleans_up), _load_start(link, session))
        for run, link in zip(session.runs, replay(session, ids), strict=True)
        if link and run.ended
    }


def _flow(link: Link, run: Run, first: int, since: int) -> Flow:
    seen = Sightings(run.last, run.session_id)
    return Flow(
        link.dataflow,
        replace(run, dataflow=EMPTY, sql="", error=""),
        seen,
        {link.step: Step(first, run.last, since, bool(run.failed), link.after)},
        Failure(run.failed, run.state, run.error) if run.failed else NO_FAILURE,
        (run.last, run.sql) if run.sql else NO_SQL,
        seen if link.cleans_up else NEVER,
        link.corrections,
    )


def _flow_of_reruns(link: Link, position: int, sessions: Sequence[Session]) -> Flow:
    """Of the runs at one position of like sessions, of which only the newest count for more than a time."""
    runs = sorted([session.runs[position] for session in sessions], key=_LAST, reverse=True)
    since = max(map(_START, sessions if link.since == SESSION_START else [each.runs[link.since] for each in sessions]))
    flow = _flow(link, runs[0], min(map(_FIRST, runs)), since)
    for run in runs[1:]:
        if run.failed or run.last >= flow.seen.earlier or (run.sql and run.last >= flow.sql[0]):
            flow.absorb(_flow(link, run, run.first, since))
    return flow


def _load_start(link: Link, session: Session) -> int:
    return session.start if link.since == SESSION_START else session.runs[link.since].start
