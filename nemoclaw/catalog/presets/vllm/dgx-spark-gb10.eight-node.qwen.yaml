apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: vllm.dgx-spark-gb10.eight-node.qwen
  displayName: Qwen on eight DGX Sparks
  description: >-
    Eight Sparks on one switch, as a pipeline of eight stages. The model and image are those of the single-
    Spark preset; nobody has published or measured this arrangement of them. It gives room for more long
    requests at once, not a faster single answer. vLLM takes 70% of each GPU's memory at its start, so that
    much must be free.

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
        value: [8, 8]

      - fact: cluster.homogeneous
        state: present
        operator: equals
        value: true

      - fact: cluster.accelerators.totalCount
        state: present
        operator: between
        value: [8, 8]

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

      - fact: cluster.nodeGroups.accelerators.minAvailableMemoryPercent
        state: present
        operator: atLeast
        value: 70

      - topologyQualification: {id: dgx-spark.gb10.eight-node-fabric, schemaVersion: 1, status: qualified}

  plan:
    backend: vllm
    recipeRef: vllm.qwen.spark-distributed.v1
    bindings:
      sparkTopology:
        valueFromTopologyQualification: {id: dgx-spark.gb10.eight-node-fabric, schemaVersion: 1, output: topology}
