apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: ollama.jetpack6.qwen3-1-7b
  displayName: Qwen3 1.7B on a Jetson with JetPack 6
  description: >-
    The floor of 3,500 MiB is an estimate: twice the 1,296 MiB download, for the weights and the
    context, plus 512 MiB for the engine, rounded up to the next 500.

spec:
  selection: automatic
  priority: 483
  evidence: pins
  aliases: [express]

  requirements:
    all:
      - readiness:
          scope: everyNode
          kind: observation
          id: host.platform.jetpack
          state: present
          operator: equals
          value: 6

      - fact: cluster.nodeGroups.accelerators.minAvailableMemoryBytes
        state: present
        operator: atLeast
        value: 3_670_016_000 # 3,500 MiB

  plan:
    backend: ollama
    recipeRef: ollama.qwen3-1-7b.jetpack6.v1
    bindings:
      onGpu: true
