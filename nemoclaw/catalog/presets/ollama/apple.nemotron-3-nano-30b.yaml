apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: ollama.apple.nemotron-3-nano-30b
  displayName: Nemotron 3 Nano 30B on Apple silicon
  description: >-
    The floor is the 26,000 MiB that NVIDIA/NemoClaw sets for this model.

spec:
  selection: automatic
  priority: 493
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
        value: 27_262_976_000 # 26,000 MiB

  plan:
    backend: ollama
    recipeRef: ollama.nemotron-3-nano-30b.v1
    bindings:
      onGpu: true
