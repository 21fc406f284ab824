apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: vllm.dgx-station-gb300.dual.nemotron-ultra
  displayName: Nemotron Ultra on two DGX Stations
  description: >-
    Each Station holds half of the layers, joined by Ray over two ConnectX-8 rails. vLLM takes 90% of each
    GPU's memory at its start, so that much must be free. The containers run as each node's user, who must
    not be root.

spec:
  selection: explicit-only
  priority: 400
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
        value: NVIDIA-GB300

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

      - readiness:
          scope: everyNode
          kind: observation
          id: host.user.uid
          state: present
          operator: atLeast
          value: 1

      - readiness:
          scope: everyNode
          kind: observation
          id: host.user.gid
          state: present
          operator: atLeast
          value: 1

      - fact: cluster.nodeGroups.accelerators.minAvailableMemoryPercent
        state: present
        operator: atLeast
        value: 90

      - topologyQualification: {id: dgx-station.gb300.dual-cx8, schemaVersion: 1, status: qualified}

  plan:
    backend: vllm
    recipeRef: vllm.nemotron-ultra.station-distributed.v0251
    bindings:
      stationTopology:
        valueFromTopologyQualification: {id: dgx-station.gb300.dual-cx8, schemaVersion: 1, output: topology}
