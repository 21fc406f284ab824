"""What nemoclaw tells another launcher about itself, by the contract that it asks engines to keep."""

import json
import sys

from nemoclaw.cli.session import Session
from nemoclaw.version import CONTRACT_VERSION, REVISION, VERSION


def answer(flag: str, session: Session) -> None:
    identity = {
        "schemaVersion": 1,
        "product": "nemoclaw",
        "engineVersion": VERSION,
        "contractVersion": CONTRACT_VERSION,
        "buildId": REVISION,
        "platform": sys.platform,
    }
    print(json.dumps(identity | (_capabilities(session) if flag == "--capabilities-json" else {}), indent=2))


def _capabilities(session: Session) -> dict[str, object]:
    from nemoclaw.readiness.report import SCHEMA_VERSION
    from nemoclaw.serving.plan import PLAN_SCHEMA_VERSION
    from nemoclaw.serving.registry import REGISTRY
    from nemoclaw.serving.snapshot import SNAPSHOT_API_VERSION

    catalog = session.catalog
    return {
        "catalogDigest": catalog.digest,
        "backends": sorted({adapter.backend for adapter in REGISTRY.adapters.values()}),
        "adapters": sorted(REGISTRY.adapters),
        "topologies": sorted(REGISTRY.topologies),
        "schemaVersions": {
            "output": 1,
            "readiness": SCHEMA_VERSION,
            "catalog": catalog.schema_version,
            "snapshot": SNAPSHOT_API_VERSION,
            "plan": PLAN_SCHEMA_VERSION,
        },
        "commands": {
            "version": "nemoclaw --version-json",
            "capabilities": "nemoclaw --capabilities-json",
            "inspect": "nemoclaw inspect PATH --json [--estimate-memory]",
        },
    }
