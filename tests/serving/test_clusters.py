"""The packaged cluster presets: when each is chosen, and what each node is then to run."""

import json
import subprocess

import pytest
from msgspec.structs import replace

from nemoclaw.catalog.loader import load_catalog
from nemoclaw.serving.materializers.vllm_cluster import cluster_of
from nemoclaw.serving.plan import Components, Mount, SecretUse
from nemoclaw.serving.registry import REGISTRY
from tests.lab.dgx import DUAL_SPARK, DUAL_STATION, EIGHT_SPARKS
from tests.lab.rails import SPARK_SECOND_PORTS
from tests.serving.fabrics import EIGHT, SPARKS, STATION, STATIONS, at, fabric, sound, surveyed, with_port
from tests.serving.support import GB, SPARK, asking, changed, plan_for, refusal, select, survey

SURVEYS = {
    DUAL_STATION: surveyed(STATION, sound(STATIONS)),
    DUAL_SPARK: surveyed(SPARK, sound(SPARKS)),
    EIGHT_SPARKS: surveyed(SPARK, sound(EIGHT)),
}
BAD_STATIONS = surveyed(STATION, with_port(sound(STATIONS), "b", mtu=1500))
BAD_SPARKS = surveyed(SPARK, with_port(sound(SPARKS), "b", mtu=1500))
SINGLE = "vllm.dgx-spark-gb10.single.qwen3-6-35b-a3b-nvfp4"


def planned(preset, machines=None, **site):
    plan = plan_for(machines or SURVEYS[preset], asking(preset=preset), **site)
    return plan, [node.services[0] for node in plan.nodes]


def flag(container, name):
    return container.command[container.command.index(name) + 1]


def unlike(host, id, readings=(), **gpu):
    return surveyed([host, changed(host, readings, **gpu)], sound(id))


def test_express_with_a_qualified_peer_serves_ultra_on_both_stations():
    selection = select(SURVEYS[DUAL_STATION], asking(alias="express"))
    assert (selection.preset.id, selection.source) == (DUAL_STATION, "explicit")


# The nodes, the intent, and words of the message and of the hint.
REFUSALS = {
    "no preset": (SURVEYS[DUAL_SPARK], {}, "is chosen automatically", f"Add --preset {DUAL_SPARK}."),
    "only a backend": (SURVEYS[DUAL_SPARK], {"backend": "vllm"}, DUAL_SPARK, DUAL_SPARK),
    "no preset for Stations": (SURVEYS[DUAL_STATION], {}, DUAL_STATION, DUAL_STATION),
    "no preset for eight": (SURVEYS[EIGHT_SPARKS], {}, "8 nodes", EIGHT_SPARKS),
    "no preset and a bad rail": (BAD_SPARKS, {}, "on b has MTU 1500", f"Then add --preset {DUAL_SPARK}."),
    "Spark express": (SURVEYS[DUAL_SPARK], {"alias": "express"}, "", DUAL_SPARK),
    "a bad rail": (BAD_SPARKS, {"preset": DUAL_SPARK}, "enp1s0f0np0 on b has MTU 1500", "mtu 9000"),
    "express and a bad rail": (BAD_STATIONS, {"alias": "express"}, "cx8a on b has MTU 1500", "mtu 9000"),
    "three": (survey(SPARK, SPARK, SPARK), {}, "No preset serves on 3 nodes.", "1 or 2 or 8 nodes"),
    "seven": (survey(*[SPARK] * 7), {"preset": EIGHT_SPARKS}, "count of 8; found 7", "Name 7 other machines"),
    "saved reports": (survey(SPARK, SPARK), {"preset": DUAL_SPARK}, "their rails were not tried.", ""),
    "no peer": (survey(SPARK), {"preset": DUAL_SPARK}, "count of 2; found 1", "Name 1 other machine with"),
    "one host's preset": (SURVEYS[DUAL_SPARK], {"preset": SINGLE}, "count of 1; found 2", DUAL_SPARK),
    "the other pair": (SURVEYS[DUAL_SPARK], {"preset": DUAL_STATION}, "a DGX Station", DUAL_SPARK),
    "root": (unlike(STATION, STATIONS, {"user.uid": 0}), {"preset": DUAL_STATION}, "found 0 on b", ""),
    "rootless": (unlike(SPARK, SPARKS, {"docker.rootless": True}), {"preset": DUAL_SPARK}, "rootless", ""),
    "a busy peer": (unlike(SPARK, SPARKS, free=100 * GB), {"preset": DUAL_SPARK}, "80% of one GPU", ""),
    "a 64 GB peer": (unlike(SPARK, SPARKS, total=61 * GB, free=60 * GB), {"preset": DUAL_SPARK}, "61", ""),
}


@pytest.mark.parametrize(("machines", "intent", "message", "hint"), REFUSALS.values(), ids=REFUSALS)
def test_a_named_peer_never_ends_in_a_single_host(machines, intent, message, hint):
    error = refusal(select, machines, asking(**intent))
    assert error.code == "no_preset_fits"
    assert message in error.message
    assert ".." not in error.message
    assert hint in error.hint


@pytest.mark.parametrize("preset", SURVEYS)
def test_only_the_head_serves_on_loopback_and_starts_last(preset):
    plan, (head, *workers) = planned(preset, port=8123)
    assert (flag(head, "--host"), flag(head, "--port"), head.port) == ("127.0.0.1", "8123", 8123)
    assert head.after == tuple(node.node for node in plan.nodes[1:])
    assert SecretUse("api-key", "VLLM_API_KEY") in head.secrets
    for worker in workers:
        assert (worker.port, worker.after) == (None, ())
        assert "api-key" not in {secret.handle for secret in worker.secrets}
    assert {(it.network, it.restart, it.container_port) for it in (head, *workers)} == {("host", False, None)}
    assert any("unauthenticated" in notice for notice in plan.about.notices)


@pytest.mark.parametrize("preset", SURVEYS)
def test_each_node_is_pinned_to_its_own_end_of_the_first_rail(preset):
    plan, containers = planned(preset)
    for member, container in zip(cluster_of(plan).members, containers, strict=True):
        environment, end = container.environment, member.rails[0]
        assert environment["VLLM_HOST_IP"] == end.address
        assert {environment[f"{it}_SOCKET_IFNAME"] for it in ("NCCL", "GLOO", "TP")} == {end.netdev}
    assert len({it.environment["VLLM_HOST_IP"] for it in containers}) == len(containers)


@pytest.mark.parametrize(("preset", "tensor", "pipeline"), [(DUAL_SPARK, "2", "1"), (EIGHT_SPARKS, "1", "8")])
def test_sparks_run_one_command_that_differs_only_in_rank(preset, tensor, pipeline):
    _, (head, *workers) = planned(preset)
    assert (flag(head, "--tensor-parallel-size"), flag(head, "--pipeline-parallel-size")) == (
        tensor,
        pipeline,
    )
    assert (flag(head, "--nnodes"), flag(head, "--node-rank")) == (str(len(workers) + 1), "0")
    assert flag(head, "--master-addr") == head.environment["VLLM_HOST_IP"]
    assert (flag(head, "--master-port"), head.host_ports) == ("25000", (25000,))
    place = head.command.index("--node-rank") + 1
    for rank, worker in enumerate(workers, 1):
        assert worker.command == (*head.command[:place], str(rank), *head.command[place + 1 :], "--headless")


def test_a_spark_on_its_other_port_gets_its_own_names_and_gid_index():
    fabrics = sound(SPARKS) | {"b": fabric(SPARK_SECOND_PORTS, 2)}
    machines = surveyed(SPARK, with_port(fabrics, "b", 1, addresses=at("10.77.1.2/30", (5,))))
    _, containers = planned(DUAL_SPARK, machines)
    found = [(it.environment["NCCL_IB_HCA"], it.environment["NCCL_IB_GID_INDEX"]) for it in containers]
    assert found == [("roceP2p1s0f0:1", "3"), ("roceP2p1s0f1:1", "5")]


def test_the_spark_pair_mounts_its_encoder_and_discloses_its_image():
    plan, containers = planned(DUAL_SPARK)
    source = f"/cache/hub/{plan.head.artifacts[1].snapshot}/encoding/encoding_dsv4.py"
    target = "/usr/local/lib/python3.12/dist-packages/vllm/tokenizers/deepseek_v4_encoding.py"
    for container in containers:
        assert Mount(source, target, writable=False) in container.mounts
        assert container.entrypoint == ("/usr/local/bin/vllm", "serve")
        assert "exec" in container.tmpfs["/tmp"].split(",")
    assert "third party's image" in plan.about.notices[0]


def test_stations_are_hardened_and_hold_only_their_own_devices():
    machines = unlike(STATION, STATIONS, {"user.uid": 1234})
    _, containers = planned(DUAL_STATION, machines)
    assert [it.user for it in containers] == ["1000:100", "1234:100"]
    for it in containers:
        assert (it.hardened, it.host_ipc, it.volumes) == (True, False, {})
        assert it.devices == ("/dev/infiniband/uverbs0", "/dev/infiniband/uverbs1")
        assert [mount.writable for mount in it.mounts] == [False, False]
        assert it.mounts[0].target == it.environment["HF_HUB_CACHE"]
        assert "uid={},gid={},mode=0700,exec".format(*it.user.split(":")) in it.tmpfs[it.environment["HOME"]]
        assert it.environment["UCX_NET_DEVICES"] == "mlx5_0:1,mlx5_1:1"


def test_ray_is_installed_beforehand_and_asks_both_nodes_for_its_token():
    plan, containers = planned(DUAL_STATION)
    assert plan.secret_handles == {"api-key", "ray-token"}
    for node, container in zip(plan.nodes, containers, strict=True):
        (components,) = (it for it in node.artifacts if isinstance(it, Components))
        assert ("ray", "2.56.0") in {(wheel.name, wheel.version) for wheel in components.wheels}
        assert "pip" not in container.command[0]
        assert SecretUse("ray-token", "RAY_AUTH_TOKEN") in container.secrets
        assert container.environment["RAY_AUTH_MODE"] == "token"


def test_the_ray_scripts_are_the_same_whatever_the_nodes_say():
    fabrics = with_port(sound(STATIONS), "a", netdev="rail0", addresses=at("10.9.0.1/30"))
    other = surveyed(STATION, with_port(fabrics, "b", rdma_device="ib9", addresses=at("10.9.0.2/30")))
    (_, usual), (_, renamed) = planned(DUAL_STATION), planned(DUAL_STATION, other)
    assert [it.command[0] for it in usual] == [it.command[0] for it in renamed]
    assert [it.command[2] for it in renamed] == ["10.9.0.1"] * 2


@pytest.mark.parametrize(
    ("gpus", "outcome"),
    [
        (2, (0, "two words; $HOME\n", "")),
        (1, (1, "", "TimeoutError: The worker's GPU did not join Ray within 0 s.\n")),
    ],
)
def test_the_head_serves_only_once_both_gpus_have_joined_and_keeps_its_key(tmp_path, gpus, outcome):
    _, (head, _) = planned(DUAL_STATION)
    (tmp_path / "ray").write_text(f'#!/bin/sh\n[ "$1" = start ] || echo " 0.0/{gpus}.0 GPU"\n')
    (tmp_path / "ray").chmod(0o755)
    argv = [*head.entrypoint, *head.command[:3], "0", "echo", "two words; $HOME"]
    environment = {"HOME": tmp_path, "PATH": f"{tmp_path}:/usr/bin:/bin"}
    done = subprocess.run(argv, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == outcome
    kept = json.loads((tmp_path / ".config/vllm/ray_non_carry_over_env_vars.json").read_text())
    assert {"VLLM_API_KEY", "NCCL_SOCKET_IFNAME", "NCCL_IB_HCA", "UCX_NET_DEVICES"} <= set(kept)


def test_a_cluster_takes_no_extra_arguments():
    error = refusal(plan_for, SURVEYS[DUAL_SPARK], asking("--seed", "1", preset=DUAL_SPARK))
    assert error.code == "conflicting_intent"


@pytest.mark.parametrize("preset", SURVEYS)
@pytest.mark.parametrize(
    ("section", "change", "field"),
    [
        ("execution", {"node_count": 4}, "spec.execution.nodeCount"),
        ("execution", {"tensor_parallel_size": None}, "spec.execution"),
        ("execution", {"pipeline_parallel_size": 3}, "spec.execution"),
        ("serve", {"environment": {"NCCL_IB_GID_INDEX": "3"}}, "spec.serve.environment.NCCL_IB_GID_INDEX"),
    ],
)
def test_a_recipe_pins_its_sizes_and_leaves_the_rails_to_the_topology(preset, section, change, field):
    catalog = load_catalog()
    recipe = catalog.recipe_of(catalog.presets[preset])
    spec = replace(recipe.spec, **{section: replace(getattr(recipe.spec, section), **change)})
    check = REGISTRY.adapters[spec.execution.materializer_ref].check_recipe
    assert [problem.field for problem in check(replace(recipe, spec=spec))] == [field]
