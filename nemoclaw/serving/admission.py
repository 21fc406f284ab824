"""The fail-closed gate that every readiness report passes before any preset is looked at."""

from collections import Counter
from collections.abc import Sequence

from nemoclaw.errors import Inconclusive, Refused
from nemoclaw.readiness.reading import check_report
from nemoclaw.serving.survey import SurveyedNode


def admit(nodes: Sequence[SurveyedNode]) -> None:
    repeated = [name for name, count in Counter(node.id for node in nodes).items() if count > 1]
    if repeated or not nodes:
        raise Refused(
            "report_invalid",
            f"Node {repeated[0]} has more than one report." if repeated else "There is no report.",
            "Give exactly one report for each node.",
        )
    for node in nodes:
        check_report(node.report)
        _admit_node(node, "This machine" if len(nodes) == 1 else f"Node {node.id}")


def _admit_node(node: SurveyedNode, subject: str) -> None:
    report = node.report
    blockers = [finding for finding in report.findings if finding.severity in {"blocking", "fatal"}]
    if blockers or report.status == "incompatible":
        raise Refused(
            "host_incompatible",
            " ".join([f"{subject} cannot serve.", *(finding.summary for finding in blockers)]),
            next((finding.repair for finding in blockers if finding.repair), "See `nemoclaw probe`."),
            {"findings": [finding.id for finding in blockers]},
        )
    if report.status != "supported":
        raise Inconclusive(
            "host_inconclusive",
            " ".join([f"{subject} could not be judged.", *(finding.summary for finding in report.findings)]),
            "Run `nemoclaw probe` to see what could not be read, and how to repair it.",
        )
