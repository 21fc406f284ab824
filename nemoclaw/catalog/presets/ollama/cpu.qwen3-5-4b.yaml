apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: ollama.cpu.qwen3-5-4b
  displayName: Qwen3.5 4B in system memory
  description: >-
    Needs no GPU, though Ollama uses one where it can. The floor of 7,000 MiB is an estimate: twice
    the 3,170 MiB download, for the weights and the context, plus 512 MiB for the engine, rounded up
    to the next 500.

spec:
  selection: automatic
  priority: 280
  evidence: pins
  aliases: [express]

  requirements:
    all:
      - fact: cluster.nodeGroups.memory.minAvailableBytes
        state: present
        operator: atLeast
        value: 7_340_032_000 # 7,000 MiB

  plan:
    backend: ollama
    recipeRef: ollama.qwen3-5-4b.v1
