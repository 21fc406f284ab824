"""Source files are read strictly, and compile to the same catalog however they are laid out."""

import pytest
import yaml

from nemoclaw.catalog.compiler import canonical_json, compile_catalog
from tests.catalog.folders import (
    PRESET,
    PRESET_FILE,
    RECIPE,
    RECIPE_FILE,
    REGISTRY,
    REMOVED,
    changed,
    faults,
    folder,
    write,
)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("spec:\n  priority: 1\n  priority: 2\n", "spec.priority is repeated, on lines 2 and 3; keep one"),
        ("a: &shared 1\n", "line 1 has an anchor"),
        ("a: *shared\n", "line 1 has an anchor"),
        ("a:\n  <<: {b: 1}\n", "line 2 has a merge key"),
        ("a: !!python/name:os.getcwd ''\n", "line 1 has an anchor, an alias or a tag"),
        ("a: [on]\n", "a[0] is on, which YAML reads as a bool; quote it"),
        ("a: 010\n", "a is 010, which YAML reads"),
        ("a: 2026-01-02\n", "a is 2026-01-02, which YAML reads"),
        ("a: .nan\n", "a is .nan, which YAML reads"),
        ("a: [1\n", "the file is not one YAML document"),
        ("a: 1\n---\na: 2\n", "the file is not one YAML document"),
        ("", "the document is None; give a value of type object"),
    ],
)
def test_yaml_that_could_hide_or_change_a_value_is_refused(tmp_path, text, words):
    write(folder(tmp_path), PRESET_FILE, text)
    [fault] = faults(tmp_path)
    assert fault.startswith(f"{PRESET_FILE}: {words}")


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("spec.priorty", 1, "is not a known field; write priority"),
        ("spec.evidence", REMOVED, "is missing; add it"),
        ("spec.priority", 1001, "is 1001; give at most 1000"),
        ("spec.priority", "high", "is 'high'; give a value of type integer"),
        ("spec.priority", 1.0, "is of the wrong type"),
        ("spec.selection", "always", "is 'always'; give one of automatic, disabled, explicit-only"),
        ("apiVersion", "v2", "is 'v2'; give one of nemoclaw.nvidia.com"),
        ("metadata.id", "Demo Model", "is 'Demo Model'; give text that matches"),
    ],
)
def test_a_preset_is_held_to_its_schema(tmp_path, path, value, words):
    [fault] = faults(folder(tmp_path, preset={path: value}))
    assert fault.startswith(f"{PRESET_FILE}: {path} {words}")


@pytest.mark.parametrize(
    ("path", "value", "fix"),
    [
        ("spec.runtime.image", "demo:latest", "give an image by digest, never by tag"),
        ("spec.model.revision", "main", "give a full commit, never a branch"),
        ("spec.runtime.image", 5, "give a value of type string"),
        ("spec.serve.command", "sh -c true", "use one of arguments, environment"),
    ],
)
def test_a_recipe_is_held_to_its_schema(tmp_path, path, value, fix):
    [fault] = faults(folder(tmp_path, recipe={path: value}))
    assert fault.startswith(f"{RECIPE_FILE}: {path} ")
    assert fix in fault


@pytest.mark.parametrize(
    ("file", "document", "words"),
    [
        ("presets/demo/twin.yaml", PRESET, f"metadata.id is also the id in {PRESET_FILE}"),
        ("recipes/demo/twin.yaml", RECIPE, f"metadata.id is also the id in {RECIPE_FILE}"),
        ("presets/demo/more.yml", PRESET, "the file would not be compiled; name it as presets/*/*.yaml"),
        (
            "presets/vllm/more.yaml",
            changed(PRESET, {"metadata.id": "more"}),
            "the file is in another backend",
        ),
    ],
)
def test_a_misplaced_or_repeated_definition_is_refused(tmp_path, file, document, words):
    write(folder(tmp_path), file, document)
    [fault] = faults(tmp_path)
    assert fault.startswith(f"{file}: {words}")


def test_faults_of_every_file_come_at_once(tmp_path):
    folder(tmp_path, {"spec.readiness.expectedModel": "other"}, {"spec.priority": -1, "spec.colour": "red"})
    assert sorted(fault.split()[1] for fault in faults(tmp_path)) == [
        "spec.colour",
        "spec.priority",
        "spec.readiness.expectedModel",
    ]


def test_layout_on_disk_does_not_change_the_catalog(tmp_path):
    presets = [changed(PRESET, {"metadata.id": name}) for name in ("demo.a", "demo.b")]
    recipe = changed(RECIPE, {"spec.serve.environment": {"Z": "1", "A": "2"}})
    for root, order in ((tmp_path / "one", presets), (tmp_path / "two", presets[::-1])):
        for index, preset in enumerate(order):
            write(root, f"presets/demo/{index}.yaml", preset)
    write(tmp_path / "one", RECIPE_FILE, recipe)
    windows = "\ufeff# comment\n" + yaml.safe_dump(recipe, sort_keys=False)
    write(tmp_path / "two", RECIPE_FILE, windows.replace("\n", "\r\n"))

    one, two = (compile_catalog(tmp_path / name, REGISTRY) for name in ("one", "two"))

    assert one.digest == two.digest
    assert canonical_json([one.recipes, one.presets]) == canonical_json([two.recipes, two.presets])
    assert list(two.recipes["demo.model.v1"].spec.serve.environment) == ["A", "Z"]


def test_a_change_shows_in_the_digests_of_its_file_and_the_catalog(tmp_path):
    before = compile_catalog(folder(tmp_path), REGISTRY)
    after = compile_catalog(folder(tmp_path, preset={"spec.priority": 101}), REGISTRY)
    assert before.digest != after.digest
    assert [it.path for it in after.sources if it not in before.sources] == [PRESET_FILE]
    assert [it.path for it in after.sources] == [PRESET_FILE, RECIPE_FILE]
