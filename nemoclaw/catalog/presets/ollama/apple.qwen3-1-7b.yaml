apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: ollama.apple.qwen3-1-7b
  displayName: Qwen3 1.7B on Apple silicon
  description: >-
    The floor of 3,500 MiB is an estimate: twice the 1,296 MiB download, for the weights and the
    context, plus 512 MiB for the engine, rounded up to the next 500.

spec:
  selection: automatic
  priority: 481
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
        value: 3_670_016_000 # 3,500 MiB

  plan:
    backend: ollama
    recipeRef: ollama.qwen3-1-7b.v1
    bindings:
      onGpu: true
