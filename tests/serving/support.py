"""Machines, small catalogs and short ways through the resolver."""

import dataclasses
import shlex
from functools import cache
from pathlib import Path

import msgspec
import pytest
import yaml
from msgspec.structs import replace

from nemoclaw.catalog.loader import load_catalog
from nemoclaw.catalog.machines import Host
from nemoclaw.errors import NemoclawError
from nemoclaw.readiness.gpus import Gpu, device_observations
from nemoclaw.readiness.report import Finding
from nemoclaw.serving.contracts import Places, Site
from nemoclaw.serving.intent import Choice, Intent
from nemoclaw.serving.materialize import materialize
from nemoclaw.serving.registry import REGISTRY
from nemoclaw.serving.resolver import matcher_for, resolve
from nemoclaw.serving.specs import Catalog, Preset, Recipe
from nemoclaw.serving.survey import Survey, SurveyedNode

GB, MIB = 10**9, 2**20
API_VERSION = "nemoclaw.nvidia.com/managed-inference/v1"
GPU = "cluster.nodeGroups.accelerators"


def changed(host, readings=(), **gpu):
    """A reading of False is absent, and one of None is unknown."""
    return Host(host.gpu | gpu, host.readings | {f"host.{key}": it for key, it in dict(readings).items()})


def with_gpus(host, *gpus):
    readings = {key: value for gpu in gpus for key, value in device_observations(gpu).items()}
    return Host(
        {}, host.readings | readings | {"host.gpu.count": len(gpus), "host.gpu.nvidia_available": True}
    )


def card(index, total, free=None, **more):
    more = {"name": "NVIDIA L40S", "unified": False, "compute_capability": 89} | more
    return Gpu(index, f"GPU-{index}", memory_total=total * GB, memory_available=(free or total) * GB, **more)


LAPTOP = changed(
    Host(),
    {
        "os.platform": "linux",
        "os.architecture": "x64",
        "user.uid": 1000,
        "user.gid": 100,
        "memory.total_bytes": 64 * GB,
        "memory.available_bytes": 56 * GB,
    },
)
DOCKER = ("available", "daemon_reachable", "runtime_supported", "storage_compatible")
RTX_4090 = changed(
    LAPTOP,
    {
        **{f"docker.{name}": True for name in DOCKER},
        "docker.runtime": "docker",
        "docker.endpoint": "unix:///run/docker.sock",
        "gpu.driver_version": "580.95.05",
        "gpu.container_toolkit_available": True,
        "gpu.cdi_healthy": True,
    },
    vendor="nvidia",
    count=1,
    unified=False,
    name="NVIDIA GeForce RTX 4090",
    total=24564 * MIB,
    free=24000 * MIB,
    compute_capability=89,
)
SPARK = changed(
    RTX_4090,
    {"os.architecture": "arm64", "platform.dgx_spark": True},
    name="NVIDIA GB10",
    unified=True,
    total=130 * GB,
    free=120 * GB,
    compute_capability=121,
)


def report_of(host, **fields):
    return dataclasses.replace(host.survey().nodes[0].report, **fields)


def node(host, name="a", **fields):
    return SurveyedNode(name, report_of(host) if isinstance(host, Host) else host, **fields)


def survey(*nodes, **fields):
    """Each argument is a host, a report or a surveyed node."""
    named = (it if isinstance(it, SurveyedNode) else node(it, "abcdefgh"[at]) for at, it in enumerate(nodes))
    return Survey(tuple(named), **fields)


def finding(severity, summary="Something is amiss.", repair="Mend it.", capabilities=()):
    return Finding(f"host.example.{severity}", severity, summary, repair, capabilities)


def asking(*extra_arguments, **options):
    kinds = [kind for kind in ("preset", "backend", "model", "recipe", "alias") if kind in options]
    choices = tuple(Choice(kind, options.pop(kind), f"--{kind}") for kind in kinds)
    return Intent(choices, extra_arguments, **options)


def fact(path, operator=None, value=None, state="present"):
    return {"fact": path, "state": state, "operator": operator, "value": value}


def entity(kind, name, scope="everyNode", **wanted):
    default = {"status": "qualified"} if kind == "qualification" else {"state": "present"}
    return {"readiness": {"scope": scope, "kind": kind, "id": f"host.{name}"} | default | wanted}


def recipe(**spec):
    """A small vLLM recipe; a keyword that is a mapping is merged into that section."""
    base = {
        "backend": "vllm",
        "model": {"id": "acme/small", "revision": "a" * 40, "contextTokens": 4096, "downloadBytes": GB},
        "runtime": {"image": f"vllm/vllm-openai@sha256:{'b' * 64}", "imageDownloadBytes": GB},
        "execution": {"materializerRef": "vllm.single/v1", "lifecycleRef": "vllm.single/v1"},
        "serve": {"arguments": [{"name": "--gpu-memory-utilization", "value": 0.5}]},
        "readiness": {"timeoutSeconds": 60},
    }
    merged = base | {key: base.get(key, {}) | section for key, section in spec.items()}
    document = {"apiVersion": API_VERSION, "kind": "ServingRecipe", "metadata": {"id": "small"}}
    return msgspec.convert(document | {"spec": merged}, Recipe)


def preset(name, *requirements, priority=100, selection="automatic", backend="vllm", bindings=()):
    spec = {
        "selection": selection,
        "priority": priority,
        "evidence": "pins",
        "requirements": {"all": requirements},
        "plan": {"backend": backend, "recipeRef": "small", "bindings": dict(bindings)},
    }
    document = {"apiVersion": API_VERSION, "kind": "ServingPreset", "spec": spec}
    return msgspec.convert(document | {"metadata": {"id": name, "displayName": name}}, Preset)


def catalog_of(*presets, serving=None):
    return Catalog(1, 1, f"sha256:{'c' * 64}", {"small": serving or recipe()}, {it.id: it for it in presets})


def _as_survey(machine):
    return machine if isinstance(machine, Survey) else survey(machine)


def select(machine, intent=None, catalog=None, registry=REGISTRY, **more):
    return resolve(catalog or load_catalog(), _as_survey(machine), intent or Intent(), registry, **more)


def verdict(requirement, machine, intent=None, registry=REGISTRY):
    matcher = matcher_for(_as_survey(machine), intent or Intent(), registry)
    return matcher.match(preset("only", requirement)).verdicts[0]


def site_for(selection, **fields):
    places = {it.id: Places("/data", "/cache/hub") for it in selection.matcher.snapshot.nodes}
    return replace(Site(name="default", port=selection.adapter.default_port, places=places), **fields)


def plan_for(machine, intent=None, catalog=None, **site):
    selection = select(machine, intent, catalog)
    return materialize(selection, site_for(selection, **site))


def refusal(action, *arguments, **keywords):
    with pytest.raises(NemoclawError) as caught:
        action(*arguments, **keywords)
    return caught.value


def everything_in(error):
    return f"{error.message} {error.hint} {msgspec.json.encode(error.details).decode()}"


@cache
def published_argv():
    text = Path(__file__).with_name("published_argv.yaml").read_text("utf-8")
    return {recipe_id: shlex.split(words) for recipe_id, words in yaml.safe_load(text).items()}


def vllm_argv(plan):
    """What follows the executable. The official images' entrypoint is `vllm serve`; NGC's is not."""
    service = plan.head.services[0]
    return list(service.command[1:] if service.image.startswith("nvcr.io/") else ("serve", *service.command))
