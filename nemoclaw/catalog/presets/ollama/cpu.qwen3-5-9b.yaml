apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: ollama.cpu.qwen3-5-9b
  displayName: Qwen3.5 9B in system memory
  description: >-
    Needs no GPU, though Ollama uses one where it can. The floor is the 12,000 MiB that
    NVIDIA/NemoClaw sets for this model on a GPU.

spec:
  selection: automatic
  priority: 290
  evidence: pins
  aliases: [express]

  requirements:
    all:
      - fact: cluster.nodeGroups.memory.minAvailableBytes
        state: present
        operator: atLeast
        value: 12_582_912_000 # 12,000 MiB

  plan:
    backend: ollama
    recipeRef: ollama.qwen3-5-9b.v1
