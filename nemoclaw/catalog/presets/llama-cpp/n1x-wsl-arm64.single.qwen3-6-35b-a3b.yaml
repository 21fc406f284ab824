apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: llama-cpp.n1x-wsl-arm64.single.qwen3-6-35b-a3b
  displayName: Qwen3.6 35B-A3B with llama.cpp on an N1x under WSL
  description: >-
    Every layer runs on the GPU. The floor of free memory is an estimate: the 20.4 GB file and 4 GB for
    cache and buffers.

spec:
  selection: automatic
  priority: 470
  evidence: pins

  requirements:
    all:
      - readiness: {scope: everyNode, kind: qualification, id: host.platform.n1x_wsl, status: qualified}
      - readiness: {scope: everyNode, kind: capability, id: host.platform.wsl_docker_desktop, state: present}
      - readiness: {scope: everyNode, kind: capability, id: host.platform.wsl_gpu_passthrough, state: present}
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

      - fact: cluster.nodeGroups.software.architecture
        state: present
        operator: allEqual
        value: arm64

      - fact: cluster.nodeGroups.software.containerRuntime
        state: present
        operator: allEqual
        value: docker-desktop

      - readiness:
          scope: everyNode
          kind: observation
          id: host.gpu.driver_version
          state: present
          operator: atLeast
          value: "580.65.06"

      - readiness:
          scope: everyNode
          kind: observation
          id: host.docker.memory_bytes
          state: present
          operator: atLeast
          value: 50_331_648_000

      - fact: cluster.nodeGroups.accelerators.minMemoryBytes
        state: present
        operator: atLeast
        value: 50_331_648_000

      - fact: cluster.nodeGroups.accelerators.minAvailableMemoryBytes
        state: present
        operator: atLeast
        value: 24_500_000_000

  plan:
    backend: llama-cpp
    recipeRef: llama-cpp.qwen3-6-35b-a3b.n1x-wsl.v1
