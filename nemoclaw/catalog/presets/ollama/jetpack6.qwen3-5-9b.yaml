apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: ollama.jetpack6.qwen3-5-9b
  displayName: Qwen3.5 9B on a Jetson with JetPack 6
  description: >-
    The floor is the 12,000 MiB that NVIDIA/NemoClaw sets for this model.

spec:
  selection: automatic
  priority: 491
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
        value: 12_582_912_000 # 12,000 MiB

  plan:
    backend: ollama
    recipeRef: ollama.qwen3-5-9b.jetpack6.v1
    bindings:
      onGpu: true
