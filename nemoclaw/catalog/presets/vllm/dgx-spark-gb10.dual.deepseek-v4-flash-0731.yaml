apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: vllm.dgx-spark-gb10.dual.deepseek-v4-flash-0731
  displayName: DeepSeek V4 Flash on two DGX Sparks
  description: >-
    The Sparks are joined by one QSFP cable. The image is a third party's. vLLM takes 80% of each GPU's
    memory at its start, so that much must be free. The image's tokenizer is not patched, so any reasoning
    effort below max is served as high.

spec:
  selection: explicit-only
  priority: 400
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
      # A rootless daemon's "host" network has no rails.
      - readiness: {scope: everyNode, kind: observation, id: host.docker.rootless, state: absent}

      - fact: cluster.nodeCount
        state: present
        operator: between
        value: [2, 2]

      - fact: cluster.homogeneous
        state: present
        operator: equals
        value: true

      - fact: cluster.accelerators.totalCount
        state: present
        operator: between
        value: [2, 2]

      - fact: cluster.nodeGroups.accelerators.model
        state: present
        operator: allEqual
        value: NVIDIA-GB10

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
        value: 83_449_330_537

      - fact: cluster.nodeGroups.accelerators.minAvailableMemoryPercent
        state: present
        operator: atLeast
        value: 80

      - topologyQualification: {id: host-cluster.direct-cx7, schemaVersion: 1, status: qualified}

  plan:
    backend: vllm
    recipeRef: vllm.deepseek-v4-flash-0731.spark-dual.v1
    bindings:
      sparkTopology:
        valueFromTopologyQualification: {id: host-cluster.direct-cx7, schemaVersion: 1, output: topology}
