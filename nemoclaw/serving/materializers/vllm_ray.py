"""Materializes a pair of DGX Stations: Ray on both, and one vLLM on the head."""

import json

from msgspec.structs import replace

from nemoclaw.serving.contracts import Order
from nemoclaw.serving.materializers import containers, vllm, vllm_cluster
from nemoclaw.serving.materializers.vllm_cluster import INTERFACE_VARIABLES, RAIL_VARIABLES, Rank
from nemoclaw.serving.plan import Container, Plan, SecretUse
from nemoclaw.serving.topologies.cluster import RAY_TOKEN, STATION_PAIR

_RAY_PORT = 6379
_JOIN_SECONDS = 600  # the worker runs already when the head starts
_HOME = "/home/vllm"
_HUB_CACHE = "/model-cache"
_CUBINS = "/usr/local/lib/python3.12/dist-packages/flashinfer_cubin/cubins/flashinfer"
_ENVIRONMENT = {
    "HOME": _HOME,
    "USER": "vllm",
    "LOGNAME": "vllm",
    "HF_HOME": f"{_HOME}/.cache/huggingface",
    "HF_HUB_CACHE": _HUB_CACHE,
    "HUGGINGFACE_HUB_CACHE": _HUB_CACHE,
    "VLLM_CACHE_ROOT": f"{_HOME}/.cache/vllm",
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
}
_VARIABLES = ("OMPI_MCA_btl_tcp_if_include", "MN_IF_NAME", "UCX_NET_DEVICES", "UCX_IB_GID_INDEX")
# vLLM copies its variables to Ray's workers, but for those listed in a file.
_NOT_COPIED = json.dumps([vllm.KEY.variable, *RAIL_VARIABLES, *INTERFACE_VARIABLES, *_VARIABLES])

# Both scripts are constants. What varies reaches them as quoted arguments and variables.
_BEGIN = f"""\
set -eu
trap 'exit 143' TERM
cd "$HOME"
PATH={vllm.COMPONENTS}/bin:$PATH
head=$1 patience=$2
shift 2
wait_for() {{
  until "$1" >/dev/null 2>&1; do
    if ((SECONDS > patience)); then echo "TimeoutError: $2 within $patience s." >&2; exit 1; fi
    sleep 0.1
  done
}}
"""
_HEAD = f"""{_BEGIN}\
mkdir -p .config/vllm
echo '{_NOT_COPIED}' >.config/vllm/ray_non_carry_over_env_vars.json
ray start --head --node-ip-address="$head" --port={_RAY_PORT} --num-gpus=1 --include-dashboard=false
export RAY_ADDRESS=$head:{_RAY_PORT}
joined() {{ [[ $(ray status) == */2.0\\ GPU* ]]; }}
wait_for joined "The worker's GPU did not join Ray"
exec "$@"
"""
_WORKER = f"""{_BEGIN}\
listening() {{ (: <"/dev/tcp/$head/{_RAY_PORT}"); }}
wait_for listening "Ray's head did not answer"
exec ray start --address="$head:{_RAY_PORT}" --node-ip-address="$VLLM_HOST_IP" --num-gpus=1 --block
"""


def materialize(order: Order) -> Plan:
    return vllm_cluster.plan(order, _container, _RAY_PORT)


def _container(order: Order, rank: Rank) -> Container:
    """It runs as the node's own user, and can write to memory only."""
    base = vllm.container(order, rank.node, [])
    hub_cache, *other_mounts = base.mounts
    uid, gid = (containers.known(rank.node, f"host.user.{name}") for name in ("uid", "gid"))
    private = f"rw,nosuid,nodev,uid={uid},gid={gid},mode=0700"
    return replace(
        base,
        entrypoint=("/bin/bash", "-c"),
        command=_command(order, rank),
        environment=base.environment | _ENVIRONMENT | _fabric_environment(rank),
        secrets=(SecretUse(RAY_TOKEN, variable="RAY_AUTH_TOKEN"),),
        user=f"{uid}:{gid}",
        mounts=(replace(hub_cache, target=_HUB_CACHE), *other_mounts),
        volumes={},
        # Compiled kernels are loaded from the home folder, and FlashInfer writes inside its own package.
        tmpfs=base.tmpfs | {_HOME: f"{private},exec,size=64g", _CUBINS: f"{private},noexec,size=16m"},
        devices=tuple(end.verbs_device for end in rank.member.rails),
        hardened=True,
    )


def _command(order: Order, rank: Rank) -> tuple[str, ...]:
    spec, head = order.recipe.spec, rank.cluster.head.address
    if rank.number:
        return _WORKER, "ray-worker", head, str(spec.readiness.timeout_seconds)
    serve = vllm_cluster.arguments(order, {"--distributed-executor-backend": "ray"})
    return _HEAD, "ray-head", head, str(_JOIN_SECONDS), spec.runtime.executable or "vllm", "serve", *serve


def _fabric_environment(rank: Rank) -> dict[str, str]:
    first, devices = rank.member.rails[0], [end.rdma_device for end in rank.member.rails]
    values = (first.netdev, first.netdev, ",".join(f"{it}:1" for it in devices), str(first.gid_index))
    return rank.environment(hca=",".join(devices)) | dict(zip(_VARIABLES, values, strict=True))


DUAL_STATION = vllm_cluster.adapter(
    "vllm.dual-dgx-station/v1", STATION_PAIR, 2, materialize, {*_ENVIRONMENT, *_VARIABLES}
)
