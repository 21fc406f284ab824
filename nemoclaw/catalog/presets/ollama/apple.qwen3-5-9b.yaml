apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: ollama.apple.qwen3-5-9b
  displayName: Qwen3.5 9B on Apple silicon
  description: >-
    The floor is the 12,000 MiB that NVIDIA/NemoClaw sets for this model.

spec:
  selection: automatic
  priority: 489
  evidence: pins
  aliases: [express]

  requirements:
    all:
      - fact: cluster.nodeGroups.accelerators.vendor
        state: present
        operator: allEqual
        value: apple

      - fact: cluster.nodeGroups.accelerators.minAvailableMemoryBytes
        state: present
        operator: atLeast
        value: 12_582_912_000 # 12,000 MiB

  plan:
    backend: ollama
    recipeRef: ollama.qwen3-5-9b.v1
    bindings:
      onGpu: true
