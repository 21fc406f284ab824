apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: ollama.cpu.qwen3-0-6b
  displayName: Qwen3 0.6B in system memory
  description: >-
    Needs no GPU, though Ollama uses one where it can. The floor of 2,000 MiB is an estimate: twice
    the 498 MiB download, for the weights and the context, plus 512 MiB for the engine, rounded up
    to the next 500.

spec:
  selection: automatic
  priority: 260
  evidence: pins
  aliases: [express]

  requirements:
    all:
      - fact: cluster.nodeGroups.memory.minAvailableBytes
        state: present
        operator: atLeast
        value: 2_097_152_000 # 2,000 MiB

  plan:
    backend: ollama
    recipeRef: ollama.qwen3-0-6b.v1
