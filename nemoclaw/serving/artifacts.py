"""Checks topology qualification artifacts against their contracts and the machines at hand."""

from collections.abc import Mapping

import msgspec

from nemoclaw.errors import Refused
from nemoclaw.serving.contracts import Topology
from nemoclaw.serving.snapshot import Snapshot, subject_digest
from nemoclaw.serving.survey import TopologyArtifact, output_digest


def check_artifacts(snapshot: Snapshot, topologies: Mapping[str, Topology]) -> None:
    for artifact in snapshot.topologies.values():
        if fault := _fault(artifact, topologies.get(artifact.id), snapshot):
            raise Refused(
                "topology_invalid",
                f"The topology qualification {artifact.id} {fault}.",
                "Run the command again, to qualify the nodes afresh.",
            )


def _fault(artifact: TopologyArtifact, contract: Topology | None, snapshot: Snapshot) -> str | None:
    nodes = {node.id: node for node in snapshot.nodes}
    if contract is None or contract.schema_version != artifact.schema_version:
        return f"is not known in schema version {artifact.schema_version}"
    if not artifact.subject or not set(artifact.subject) <= set(nodes):
        return "is about nodes that are not in this cluster"
    if artifact.subject_digest != subject_digest([nodes[name] for name in artifact.subject]):
        return "was made for other physical machines"
    if artifact.output_digest != output_digest(artifact.subject_digest, artifact.output):
        return "does not match its digest"
    if not set(artifact.secret_handles) <= contract.secret_handles:
        return "carries a secret handle that its contract does not declare"
    if artifact.status == "qualified":
        try:
            msgspec.convert(artifact.output, contract.output_type)
        except msgspec.ValidationError as error:
            return f"does not follow {contract.output_schema}: {error}"
    return None
