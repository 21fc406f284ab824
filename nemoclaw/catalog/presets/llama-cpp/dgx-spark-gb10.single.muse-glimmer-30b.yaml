apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: llama-cpp.dgx-spark-gb10.single.muse-glimmer-30b
  displayName: Muse Glimmer 30B with llama.cpp on a DGX Spark
  description: >-
    Every layer runs on the GPU. The floor of free memory is an estimate: the 16.8 GB file and 4 GB for
    cache and buffers.

spec:
  selection: explicit-only
  priority: 500
  evidence: pins

  requirements:
    all:
      - readiness: {scope: everyNode, kind: qualification, id: host.platform.dgx_spark, status: qualified}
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
        value: docker

      - readiness:
          scope: everyNode
          kind: observation
          id: host.gpu.driver_version
          state: present
          operator: atLeast
          value: "580.65.06"

      - fact: cluster.nodeGroups.accelerators.minAvailableMemoryBytes
        state: present
        operator: atLeast
        value: 20_800_000_000

  plan:
    backend: llama-cpp
    recipeRef: llama-cpp.muse-glimmer-30b.spark-single.v1
