apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: vllm.linux-arm64-nvidia.single.deepseek-r1-distill-llama-70b
  displayName: DeepSeek R1 Distill Llama 70B with vLLM on an arm64 Linux machine
  description: >-
    vLLM takes 70% of the GPU's memory at its start, so that much must be free. The floor is the published
    one, the size of the weights; that share holds them only from 201.5 GB.

spec:
  selection: explicit-only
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

      - fact: cluster.nodeGroups.accelerators.minMemoryBytes
        state: present
        operator: atLeast
        value: 141_000_000_000

      - fact: cluster.nodeGroups.accelerators.minAvailableMemoryPercent
        state: present
        operator: atLeast
        value: 70

  plan:
    backend: vllm
    recipeRef: vllm.deepseek-r1-distill-llama-70b.linux-arm64-single.v1
