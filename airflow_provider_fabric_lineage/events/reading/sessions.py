"""What the events of one Spark session keep repeating: the notebook, the application and the engine."""

from __future__ import annotations

import re
from typing import NamedTuple

from airflow_provider_fabric_lineage.events.credentials import scrub
from airflow_provider_fabric_lineage.events.identity.onelake import GUID
from airflow_provider_fabric_lineage.events.job_names import split_application
from airflow_provider_fabric_lineage.events.openlineage import (
    ApplicationDetails,
    ProcessingEngine,
    RunFacets,
    SparkProperties,
    SparkVersion,
    decode_engine,
    decode_properties,
)
from airflow_provider_fabric_lineage.events.runs import Engine, Evidence, Notebook, Run, State

_FOLDER = re.compile(rf"(?:^|/)({GUID.pattern})/(\w+)/({GUID.pattern})/", re.IGNORECASE)
_VERSION_IN_PRODUCER = re.compile(r"/tree/(\d[^/]*)/")


class Folder(NamedTuple):
    """What a file's place says about its events. ``captured`` means the workspace is known for certain."""

    workspace_id: str = ""
    kind: str = ""
    notebook_id: str = ""
    captured: bool = False

    @classmethod
    def of(cls, path: str, captured_in: str = "") -> Folder:
        matches = _FOLDER.findall(path)
        workspace_id, kind, notebook_id = matches[-1] if matches else ("", "", "")
        return cls(captured_in or workspace_id.lower(), kind, notebook_id.lower(), bool(captured_in))


def blank_run(facets: RunFacets, producer: str | None, folder: Folder, application: str) -> Run:
    """A run with only what its session gives, for each of the session's events to fill in."""
    facet = decode_properties(facets.properties)
    properties = (facet and facet.properties) or SparkProperties()
    details = facets.application or ApplicationDetails()
    name, livy_id = split_application(application)
    return Run(
        id="",
        action="",
        state=State.OTHER,
        first=0,
        last=0,
        session_id=facets.parent.run.run_id if facets.parent else "",
        application=name,
        application_id=scrub(properties.application_id or details.application_id or ""),
        livy_id=livy_id,
        notebook=_notebook(properties, folder, name),
        engine=_engine(facets, properties.master or details.master or "", producer or ""),
    )


def _notebook(properties: SparkProperties, folder: Folder, application: str) -> Notebook:
    claimed = (properties.item_workspace_id or properties.workspace_id or "").lower()
    workspace_id = folder.workspace_id if folder.captured else claimed or folder.workspace_id
    name = properties.item_name or properties.notebook_name or application
    kind = folder.kind or properties.item_type or "Notebook"
    if properties.item_id:
        return Notebook(Evidence.PROPERTIES, workspace_id, properties.item_id.lower(), name, kind)
    if folder.notebook_id:
        return Notebook(Evidence.FOLDER, workspace_id, folder.notebook_id, name, kind)
    return Notebook(Evidence.APPLICATION, workspace_id, name or "unknown", name or "unknown", kind)


def _engine(facets: RunFacets, master: str, producer: str) -> Engine:
    engine, legacy = decode_engine(facets.engine) or ProcessingEngine(), facets.spark_version or SparkVersion()
    listener = (
        engine.openlineage_adapter_version or legacy.listener or "".join(_VERSION_IN_PRODUCER.findall(producer)[:1])
    )
    return Engine(engine.version or legacy.spark or "", listener, scrub(master))
