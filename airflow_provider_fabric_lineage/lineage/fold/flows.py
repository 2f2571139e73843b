"""
A flow is one distinct dataflow of a notebook, with what all its runs add up to.

Every field is a minimum, a maximum or a union, so sessions fold in any order, and repeatedly.
"""

from __future__ import annotations

import hashlib

import msgspec

from airflow_provider_fabric_lineage.events.dataflow import Dataflow
from airflow_provider_fabric_lineage.events.runs import Run, State, merge_runs
from airflow_provider_fabric_lineage.lineage.fold.identity import Corrections

_packed = msgspec.msgpack.Encoder().encode


class Failure(msgspec.Struct, frozen=True, order=True, array_like=True, gc=False):
    at: int = 0
    state: State = State.OTHER
    error: str = ""


class Sightings(msgspec.Struct, frozen=True, order=True, array_like=True, gc=False):
    """When something last happened and in which session, and when it last did in any other session."""

    last: int = 0
    session: str = ""
    earlier: int = 0

    def merged(self, other: Sightings) -> Sightings:
        older, newer = (self, other) if self < other else (other, self)
        return Sightings(newer.last, newer.session, max(newer.earlier, older.outside(newer.session)))

    def outside(self, session: str) -> int:
        return self.earlier if session == self.session else self.last


class Step(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """
    The runs of a flow that found the same things in the tables that they read or dropped.

    ``after`` names the steps of the same session whose rows those tables held. ``since`` is when the load began that
    the newest of these runs added to.
    """

    first: int
    last: int
    since: int
    failed: bool
    after: tuple[str, ...]

    def merged(self, other: Step) -> Step:
        first, last, since = min(self.first, other.first), max(self.last, other.last), max(self.since, other.since)
        return Step(first, last, since, self.failed, self.after)


NO_FAILURE, NO_SQL, NEVER = Failure(), (0, ""), Sightings()


class Flow(msgspec.Struct, omit_defaults=True, gc=False):
    """``run`` is the one of the highest rank, without its dataflow and texts."""

    dataflow: Dataflow
    run: Run
    seen: Sightings
    steps: dict[str, Step]
    failure: Failure = NO_FAILURE
    sql: tuple[int, str] = NO_SQL
    # For a drop: when it removed a table that its own session had written.
    cleaned_up: Sightings = NEVER
    corrections: Corrections = frozenset()

    @property
    def first(self) -> int:
        first = self.seen.last
        for step in self.steps.values():
            if step.first < first:
                first = step.first
        return first

    @property
    def succeeded(self) -> int:
        return max((step.last for step in self.steps.values() if not step.failed), default=0)

    def absorb(self, other: Flow) -> None:
        if self.run.id == other.run.id:
            self.run = merge_runs(self.run, other.run)
        elif other.run.rank > self.run.rank:
            self.run = other.run
        self.seen = self.seen.merged(other.seen)
        self.failure = max(self.failure, other.failure)
        self.sql = max(self.sql, other.sql)
        self.cleaned_up = self.cleaned_up.merged(other.cleaned_up)
        self.corrections |= other.corrections
        for key, step in other.steps.items():
            self.steps[key] = step.merged(self.steps.get(key, step))


def written_by(dataflow: Dataflow) -> tuple[str, ...]:
    """A drop or a rename lists its table as an output too."""
    if not (dataflow.dropped or dataflow.renamed):
        return dataflow.outputs
    not_written = {*dataflow.dropped, *(dataset for pair in dataflow.renamed for dataset in pair)}
    return tuple(output for output in dataflow.outputs if output not in not_written)


def digest(value: object) -> str:
    return hashlib.sha256(_packed(value)).hexdigest()[:20]
