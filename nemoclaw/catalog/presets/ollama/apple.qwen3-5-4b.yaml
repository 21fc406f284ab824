apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: ollama.apple.qwen3-5-4b
  displayName: Qwen3.5 4B on Apple silicon
  description: >-
    The floor of 7,000 MiB is an estimate: twice the 3,170 MiB download, for the weights and the
    context, plus 512 MiB for the engine, rounded up to the next 500.

spec:
  selection: automatic
  priority: 485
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
        value: 7_340_032_000 # 7,000 MiB

  plan:
    backend: ollama
    recipeRef: ollama.qwen3-5-4b.v1
    bindings:
      onGpu: true
