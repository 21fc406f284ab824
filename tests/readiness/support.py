"""Short ways to ask a report what it says."""


def findings(report):
    return {finding.id.removeprefix("host.") for finding in report.findings}


def state(report, id):
    (entity,) = (each for each in (*report.observations, *report.capabilities) if each.id == f"host.{id}")
    return entity.state.value


def qualification(report, id):
    return next((each.status for each in report.qualifications if each.id == f"host.platform.{id}"), None)
