apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: ollama.cpu.qwen3-1-7b
  displayName: Qwen3 1.7B in system memory
  description: >-
    Needs no GPU, though Ollama uses one where it can. The floor of 3,500 MiB is an estimate: twice
    the 1,296 MiB download, for the weights and the context, plus 512 MiB for the engine, rounded up
    to the next 500.

spec:
  selection: automatic
  priority: 270
  evidence: pins
  aliases: [express]

  requirements:
    all:
      - fact: cluster.nodeGroups.memory.minAvailableBytes
        state: present
        operator: atLeast
        value: 3_670_016_000 # 3,500 MiB

  plan:
    backend: ollama
    recipeRef: ollama.qwen3-1-7b.v1
