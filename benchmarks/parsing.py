"""Parse and fold on one core, against ``json.loads`` and data-rentgen."""

from __future__ import annotations

import gc
import gzip
import json
import statistics
import time
import timeit
import tracemalloc
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from airflow_provider_fabric_lineage.events.framing import MAX_REJECTIONS
from airflow_provider_fabric_lineage.events.reader import BATCH, Content, EventReader, Folder
from airflow_provider_fabric_lineage.events.redaction import redact_error, redact_sql
from airflow_provider_fabric_lineage.events.runs import Run
from airflow_provider_fabric_lineage.events.sql.reader import read_statement
from airflow_provider_fabric_lineage.lineage.graph import Graph, build_graph
from airflow_provider_fabric_lineage.lineage.history import History
from benchmarks.generator import events_of
from benchmarks.harness import Row, in_fresh_process, require
from benchmarks.peer import PeerUnavailableError, peer_rate
from benchmarks.scenario import DAY, START, Counts, Notebook, Session, expected_counts, fleet, sessions

_RECORDINGS = Path(__file__).parents[1] / "tests/spark/recordings/1.53.0"
# Each is repeated to the most text that redaction looks at.
_CRAFTED = (
    "\n",
    " ",
    "://a:",
    "pwd=",
    "token.",
    "--a",
    "<a",
    "(a",
    ";a",
    "-u ",
    "a1B",
    "where a",
    "`",
    "jdbc:oracle:a:",
)


class _Round(NamedTuple):
    """Events a second of CPU time."""

    ours: float
    loads: float
    event_bytes: int


def run(quick: bool) -> Iterator[Row]:
    rounds, hourly, daily = (1, 3, 2) if quick else (7, 168, 30)
    few, many, wide = fleet(1 if quick else 10), fleet(2 if quick else 50), fleet(1 if quick else 2, width=200)
    usual = _median_round(few, hourly, rounds)
    yield _row(f"Parse and fold, {len(few)} notebooks run {hourly} times", usual)
    yield _row(f"The same, {len(many)} notebooks run {daily} times", _median_round(many, daily, rounds))
    yield _row(f"The same, 200-column tables, {daily} times", _median_round(wide, daily, rounds))
    yield _row(f"The same, {len(many)} notebooks run once", _median_round(many, 1, rounds))
    recorded = _median([in_fresh_process(_recorded_round) for _ in range(rounds)])
    yield _row("The same, real Spark's events, each notebook run once", recorded)
    yield _row(f"With SQL lineage, {len(few)} notebooks run {hourly} times", _median_round(few, hourly, rounds, True))
    yield _row(f"With SQL lineage, {len(many)} notebooks run once", _median_round(many, 1, rounds, True))
    yield in_fresh_process(_junk_file)
    yield _crafted_text()
    work = "Parse and fold against data-rentgen"
    try:
        if quick:
            raise PeerUnavailableError("a quick run installs nothing")
        theirs = peer_rate(_month(few[:2], hourly), expected_counts(few[:2]))
    except PeerUnavailableError as error:
        yield Row(work, f"not run: {error}")
    else:
        yield Row(work, f"{usual.ours / theirs:.1f}×", f"data-rentgen: {theirs:,.0f} events/s")


def fold(files: Sequence[tuple[Folder, bytes]], statements: bool = True) -> Graph:
    reader, history = EventReader(statements=statements), History()
    runs: dict[str, Run] = {}
    for start in range(0, len(files), BATCH):
        reader.read_files([Content(data, folder, runs) for folder, data in files[start : start + BATCH]])
    history.fold(runs.values())
    require("events read", reader.events, len(files))
    return build_graph([history])


def files_of(all_sessions: Sequence[Session]) -> list[tuple[Folder, bytes]]:
    return [
        (Folder(session.notebook.workspace_id, "Notebook", session.notebook.id, captured=True), event)
        for session in all_sessions
        for event in events_of(session)
    ]


def _month(notebooks: Sequence[Notebook], reruns: int) -> list[Session]:
    return sessions(notebooks, reruns * len(notebooks), START, 30 * DAY)


def _median_round(notebooks: Sequence[Notebook], reruns: int, rounds: int, statements: bool = False) -> _Round:
    return _median([in_fresh_process(_round, notebooks, reruns, statements) for _ in range(rounds)])


def _median(results: Sequence[_Round]) -> _Round:
    middle = statistics.median_low(each.ours / each.loads for each in results)
    return next(each for each in results if each.ours / each.loads == middle)


def _round(notebooks: Sequence[Notebook], reruns: int, statements: bool) -> _Round:
    graph, result = _timed(files_of(_month(notebooks, reruns)), statements)
    tables = sum(len(job.inputs) for job in graph.jobs)
    columns = sum(len(sources) for job in graph.jobs for sources in job.columns.values())
    require("lineage", Counts(len(graph.jobs), tables, columns), expected_counts(notebooks))
    require("jobs with masked SQL", sum("= ?" in job.sql for job in graph.jobs), 3 * len(notebooks))
    return result


def _recorded_round() -> _Round:
    """The tests of the recordings check their lineage."""
    files = [
        (Folder.of(path.as_posix()), event)
        for path in sorted(_RECORDINGS.rglob("*.json.gz"))
        for event in gzip.decompress(path.read_bytes()).splitlines()
    ]
    _load_sqlglot()  # Some of their SQL needs its tokeniser.
    return _timed(files, statements=False)[1]


def _load_sqlglot() -> None:
    """Imports are not timed."""
    read_statement("DELETE FROM t")


def _timed(files: Sequence[tuple[Folder, bytes]], statements: bool) -> tuple[Graph, _Round]:
    if statements:
        _load_sqlglot()
    gc.freeze()  # The collector is not to walk the benchmark's own input.
    started = time.process_time()
    for _, data in files:
        json.loads(data)
    loaded = time.process_time()
    graph = fold(files, statements)
    folded = time.process_time()
    count, size = len(files), sum(len(data) for _, data in files)
    return graph, _Round(count / (folded - loaded), count / (loaded - started), size // count)


def _junk_file() -> Row:
    data = gzip.compress(b"{}\n" * 2_000_000)
    started = time.process_time()
    rejections = EventReader().read(data, Folder(), {})
    seconds = time.process_time() - started
    require("rejected records", len(rejections), MAX_REJECTIONS + 1)
    tracemalloc.start()
    EventReader().read(data, Folder(), {})
    peak = tracemalloc.get_traced_memory()[1]
    started = time.process_time()
    gzip.decompress(data)
    return Row(
        "Give up on a gzip of two million `{}` lines",
        f"{seconds * 1000:.0f} ms, {peak / 1e6:.0f} MB",
        f"`gzip.decompress`: {(time.process_time() - started) * 1000:.0f} ms",
    )


def _crafted_text() -> Row:
    def slowest(length: int) -> float:
        texts = [piece * (length // len(piece)) for piece in _CRAFTED]
        return 1000 * max(timeit.timeit(partial(_redact, text), timer=time.process_time, number=1) for text in texts)

    return Row(
        f"Redact the slowest of {len(_CRAFTED)} crafted texts of 40,000 characters",
        f"{slowest(40_000):.0f} ms",
        f"a tenth of the length: {slowest(4_000):.0f} ms",
    )


def _redact(text: str) -> None:
    redact_error("Failed" + text)
    redact_sql(text, "whole")


def _row(work: str, result: _Round) -> Row:
    ratio = result.ours / result.loads
    return Row(
        f"{work} ({result.event_bytes / 1000:.1f} KB an event)",
        f"{result.ours:,.0f} events/s, {ratio:.2f}×",
        f"`json.loads`: {result.loads:,.0f} events/s",
    )
