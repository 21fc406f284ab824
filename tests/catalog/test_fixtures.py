"""The compiler proves each automatic preset's boundary, and that no two presets tie."""

import pytest

from nemoclaw.catalog.compiler import compile_catalog
from tests.catalog.folders import (
    FREE_MEMORY,
    PRESET,
    PRESET_FILE,
    REGISTRY,
    changed,
    entity,
    fact,
    faults,
    folder,
    write,
)

FLOOR = 2**30
DRIVER = "host.gpu.driver_version"
AUTOMATIC = {
    "spec.selection": "automatic",
    "spec.requirements.all": [
        fact(FREE_MEMORY, "atLeast", FLOOR),
        entity("observation", DRIVER, state="present", operator="atLeast", value="580.65.06"),
    ],
}
PC = {
    "memory": "8 GiB",
    "freeMemory": "1 GiB",
    "readings": {"host.os.architecture": "x64", DRIVER: "580.65.06"},
}
BOUNDARY = {"like": "pc", "selects": "demo.model", "boundary": True}


def with_cases(root, *cases):
    write(folder(root, preset=AUTOMATIC), "fixtures/machines.yaml", {"machines": {"pc": PC}})
    write(root, "fixtures/cases.yaml", {"cases": [changed(case, {}) for case in cases]})
    return root


def add_rival(root, name, changes):
    write(root, f"presets/demo/{name}.yaml", changed(PRESET, {"metadata.id": name} | changes))


def test_an_automatic_preset_needs_a_boundary_case(tmp_path):
    [fault] = faults(with_cases(tmp_path, BOUNDARY | {"boundary": False}))
    assert fault.startswith(f"{PRESET_FILE}: spec.selection is automatic, unproven; add a case")
    assert list(compile_catalog(tmp_path, REGISTRY, fixtures=False).presets) == ["demo.model"]


def test_boundary_cases_may_share_the_floors_between_them(tmp_path):
    roomy, newer = BOUNDARY | {"freeMemory": "2 GiB"}, BOUNDARY | {"readings": {DRIVER: "590"}}
    below = {"like": "pc", "freeMemory": FLOOR - 1, "refused": "no_preset_fits"}
    assert list(compile_catalog(with_cases(tmp_path, roomy, newer, below), REGISTRY).presets) == [
        "demo.model"
    ]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"freeMemory": FLOOR + 1}, "all[0] has no boundary case that sits on it; give one a machine whose"),
        ({"readings": {DRIVER: "580.65.07"}}, f"{DRIVER} is exactly 580.65.06"),
        ({"readings": {DRIVER: "581"}}, f"{DRIVER} is exactly 580.65.06"),
        ({"freeMemory": FLOOR - 1}, "cases[0] expects demo.model, but gives no_preset_fits"),
        ({"readings": {DRIVER: None}}, "cases[0] expects demo.model, but gives no_preset_fits"),
        ({"choose": {"preset": "demo.model"}}, "cases[0].boundary is not of an automatic selection"),
        ({"refused": "no_preset_fits"}, "cases[0] has no single expectation"),
        ({"like": "pcc"}, "cases[0].like names the unknown machine 'pcc'; write pc"),
        ({"readings": {"host.os.wls": True}}, "write host.os.wsl"),
        ({"freeMemory": "1 gig"}, "cases[0].freeMemory is '1 gig'; give bytes, or a size"),
    ],
)
def test_a_case_that_does_not_hold_fails_the_compilation(tmp_path, changes, words):
    [fault] = faults(with_cases(tmp_path, BOUNDARY | changes))
    assert words in fault


@pytest.mark.parametrize(
    ("machines", "words"),
    [({"pc": {}}, "machines.pc is also in another file"), ({"loop": {"like": "loop"}}, "in a circle")],
)
def test_machines_have_one_finite_definition(tmp_path, machines, words):
    write(with_cases(tmp_path, BOUNDARY), "fixtures/more.yaml", {"machines": machines})
    [fault] = faults(tmp_path)
    assert words in fault


def test_two_automatic_presets_may_not_tie(tmp_path):
    add_rival(with_cases(tmp_path, BOUNDARY), "twin", AUTOMATIC)
    assert "demo.model and twin fit equally" in faults(tmp_path)[0]


def test_a_tie_one_byte_below_a_floor_is_found(tmp_path):
    with_cases(tmp_path, BOUNDARY)
    for name in ("left", "right"):
        add_rival(tmp_path, name, {"spec.selection": "automatic", "spec.priority": 50})
    assert any(
        f"cases[0] with host.memory.available_bytes {FLOOR - 1} gives ambiguous_selection (left and right"
        in it
        for it in faults(tmp_path)
    )


def test_a_tie_that_only_a_named_model_reveals_is_found(tmp_path):
    add_rival(with_cases(tmp_path, BOUNDARY), "twin", {"spec.selection": "explicit-only"})
    assert "demo.model and twin fit equally" in faults(tmp_path)[0]


def test_a_plan_that_an_install_would_refuse_fails_the_compilation(tmp_path):
    folder(with_cases(tmp_path, BOUNDARY), {"spec.serve.environment": {"NETWORK": "host"}}, AUTOMATIC)
    [fault] = faults(tmp_path)
    assert fault.startswith(f"{PRESET_FILE}: spec.plan gives plan_invalid")
    assert "uses the host's network outside a cluster" in fault


def test_an_explicit_preset_needs_a_machine_to_be_planned_on(tmp_path):
    beyond = {"spec.requirements.all": [fact(FREE_MEMORY, "atLeast", 99 * FLOOR)]}
    add_rival(with_cases(tmp_path, BOUNDARY), "huge", beyond)
    [fault] = faults(tmp_path)
    assert fault.startswith("presets/demo/huge.yaml: spec.requirements fit no machine")
