apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: vllm.linux-arm64-nvidia.single.nemotron-3-nano-4b-fp8
  displayName: Nemotron 3 Nano 4B with vLLM on an arm64 Linux machine
  description: >-
    vLLM takes 70% of the GPU's memory at its start, so that much must be free. The floor is an estimate:
    the size at which that share holds the 5.3 GB of weights and 4 GB of cache.

spec:
  selection: automatic
  priority: 300
  evidence: pins

  requirements:
    all:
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
        value: 89

      - fact: cluster.nodeGroups.accelerators.minMemoryBytes
        state: present
        operator: atLeast
        value: 13_300_000_000

      - fact: cluster.nodeGroups.accelerators.minAvailableMemoryPercent
        state: present
        operator: atLeast
        value: 70

  plan:
    backend: vllm
    recipeRef: vllm.nemotron-3-nano-4b-fp8.linux-arm64-single.v1
