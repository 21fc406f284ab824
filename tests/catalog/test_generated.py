"""The committed files match their sources, and the loader reads them alone."""

import json
import shutil
import subprocess
import sys

import pytest
from jsonschema import Draft202012Validator
from msgspec.structs import replace
from referencing import Registry, Resource

from nemoclaw.catalog.loader import PACKAGED, load_catalog
from nemoclaw.catalog.machines import Device, Host, Machine
from nemoclaw.catalog.schemas import published_schemas
from nemoclaw.records import to_json
from nemoclaw.serving.facts import FACTS
from nemoclaw.serving.intent import Intent
from nemoclaw.serving.resolver import resolve

STARTER_RECIPE = "nemoclaw/catalog/recipes/ollama/smollm2-135m.v1.yaml"
LOAD = "from nemoclaw.catalog.loader import load_catalog; print(load_catalog().digest)"


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(PACKAGED.parent, tmp_path / "nemoclaw")
    (tmp_path / "docs").mkdir()
    shutil.copy(PACKAGED.parents[1] / "docs/support-matrix.md", tmp_path / "docs")
    return tmp_path


def python(folder, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def validator(name):
    path = PACKAGED / f"schemas/{name}.schema.json"
    readiness = PACKAGED.parent / "readiness/system-readiness.schema.json"
    schemas = [(it.as_uri(), Resource.from_contents(json.loads(it.read_text()))) for it in (path, readiness)]
    return Draft202012Validator({"$ref": path.as_uri()}, registry=Registry().with_resources(schemas))


def test_the_committed_files_match_the_sources():
    result = python(PACKAGED.parents[1], "-m", "nemoclaw.catalog", "--check")
    assert (result.returncode, result.stderr) == (0, "")


def test_check_fails_without_writing_until_the_files_are_regenerated(checkout):
    edit(checkout / "nemoclaw/catalog/presets/ollama/starter.yaml", "evidence: ran", "evidence: lab")

    stale = python(checkout, "-m", "nemoclaw.catalog", "--check")

    assert stale.returncode == 1
    assert "catalog.json differs" in stale.stderr
    assert "support-matrix.md differs" in stale.stderr
    assert python(checkout, "-c", LOAD).stdout.strip() == load_catalog().digest
    assert python(checkout, "-m", "nemoclaw.catalog").returncode == 0
    assert python(checkout, "-c", LOAD).stdout.strip() not in ("", load_catalog().digest)
    assert "| 8,192 | no | 271 MB | `lab` |" in (checkout / "docs/support-matrix.md").read_text()


@pytest.mark.parametrize("flags", [[], ["--check"]])
def test_a_recipe_cannot_change_under_its_id(checkout, flags):
    edit(checkout / STARTER_RECIPE, "timeoutSeconds: ", "timeoutSeconds: 1")
    result = python(checkout, "-m", "nemoclaw.catalog", *flags)
    assert (result.returncode, result.stdout) == (1, "")
    assert "ollama.smollm2-135m.v1 has changed under the same id; give the recipe a new id" in result.stderr


def test_a_withdrawn_id_stays_on_the_list(checkout):
    for file in (STARTER_RECIPE, "nemoclaw/catalog/presets/ollama/starter.yaml"):
        edit(checkout / file, "135m.v1", "135m.v2")
    assert python(checkout, "-m", "nemoclaw.catalog").returncode == 0
    assert (checkout / "nemoclaw/catalog/recipe-digests.txt").read_text().count("ollama.smollm2-135m.v") == 2


def test_a_damaged_package_says_so(checkout):
    (checkout / "nemoclaw/catalog/catalog.json").write_text("{")
    assert "Refused: The packaged catalog" in python(checkout, "-c", LOAD).stderr


def test_the_loader_needs_no_parser_and_ignores_the_current_folder(tmp_path):
    (tmp_path / "catalog.json").write_text("{}")
    heavy = "import sys; print({'yaml', 'jsonschema'} & set(sys.modules))"
    assert python(tmp_path, "-c", f"{LOAD}; {heavy}").stdout.split() == [load_catalog().digest, "set()"]


def test_the_compiled_catalog_follows_its_schema():
    validator("catalog").validate(json.loads((PACKAGED / "catalog.json").read_text()))


def test_a_real_snapshot_follows_its_schema_and_the_readiness_schema():
    readings = {"host.os.platform": "linux", "host.os.architecture": "x64"}
    machine = Machine(memory="8 GiB", free_memory="4 GiB", gpu=Device(total="2 GiB"), readings=readings)
    snapshot = to_json(resolve(load_catalog(), Host().changed_by(machine).survey(), Intent()).report.snapshot)
    schema = validator("selection-snapshot")
    schema.validate(snapshot)

    snapshot["sources"]["readinessReports"][0]["schemaVersion"] = "2.0.0"
    snapshot["facts"]["cluster.nodeCount"]["value"] = "one"
    assert sorted(error.path[-1] for error in schema.iter_errors(snapshot)) == ["schemaVersion", "value"]


def test_a_new_fact_gets_its_line_in_the_snapshot_schema():
    added = FACTS | {"cluster.racks": replace(FACTS["cluster.nodeCount"], path="cluster.racks")}
    schema = published_schemas(added)["selection-snapshot"]
    assert set(schema["$defs"]["SnapshotSummary"]["properties"]["facts"]["properties"]) == set(added)
