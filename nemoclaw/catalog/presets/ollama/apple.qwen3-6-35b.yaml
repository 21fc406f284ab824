apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: ollama.apple.qwen3-6-35b
  displayName: Qwen3.6 35B on Apple silicon
  description: >-
    The floor is the 30,000 MiB that NVIDIA/NemoClaw sets for this model.

spec:
  selection: automatic
  priority: 497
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
        value: 31_457_280_000 # 30,000 MiB

  plan:
    backend: ollama
    recipeRef: ollama.qwen3-6-35b.v1
    bindings:
      onGpu: true
