apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: vllm.dgx-station-gb300.single.nemotron-3-ultra-550b-a55b-nvfp4
  displayName: Nemotron 3 Ultra with vLLM on a DGX Station
  description: >-
    vLLM takes 90% of the GPU's memory at its start, so that much must be free. The floor lies just under a
    GB300's 269 GB, to rule out the Station's display GPU. 150 GiB of experts are offloaded to system
    memory.

spec:
  selection: explicit-only
  priority: 540
  evidence: pins
  aliases: [express]

  requirements:
    all:
      - readiness: {scope: everyNode, kind: qualification, id: host.platform.dgx_station, status: qualified}
      - readiness: {scope: everyNode, kind: capability, id: host.docker.available, state: present}
      - readiness: {scope: everyNode, kind: capability, id: host.docker.daemon_reachable, state: present}
      - readiness: {scope: everyNode, kind: capability, id: host.docker.runtime_supported, state: present}
      - readiness: {scope: everyNode, kind: capability, id: host.docker.storage_compatible, state: present}
      - readiness: {scope: everyNode, kind: capability, id: host.gpu.nvidia_available, state: present}
      - readiness: {scope: everyNode, kind: capability, id: host.gpu.container_toolkit_available, state: present}
      - readiness: {scope: everyNode, kind: capability, id: host.gpu.cdi_healthy, state: present}

      - fact: cluster.nodeGroups.software.osFamily
        state: present
        operator: allEqual
        value: linux

      - fact: cluster.nodeGroups.software.containerRuntime
        state: present
        operator: allEqual
        value: docker

      - readiness:
          scope: everyNode
          kind: observation
          id: host.gpu.driver_version
          state: present
          operator: atLeast
          value: "580.65.06"

      - fact: cluster.nodeGroups.accelerators.minComputeCapability
        state: present
        operator: atLeast
        value: 100

      - fact: cluster.nodeGroups.accelerators.minMemoryBytes
        state: present
        operator: atLeast
        value: 250_000_000_000

      - fact: cluster.nodeGroups.accelerators.minAvailableMemoryPercent
        state: present
        operator: atLeast
        value: 90

      - fact: cluster.nodeGroups.memory.minAvailableBytes
        state: present
        operator: atLeast
        value: 161_061_273_600

  plan:
    backend: vllm
    recipeRef: vllm.nemotron-3-ultra-550b-a55b-nvfp4.station-arm64-single.v1
