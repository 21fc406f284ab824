apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: ollama.nvidia.qwen3-5-9b
  displayName: Qwen3.5 9B on an NVIDIA GPU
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
        value: nvidia

      # With an older driver, Ollama falls back to the CPU.
      - readiness:
          scope: everyNode
          kind: observation
          id: host.gpu.driver_version
          state: present
          operator: atLeast
          value: "550"

      - fact: cluster.nodeGroups.accelerators.minAvailableMemoryBytes
        state: present
        operator: atLeast
        value: 12_582_912_000 # 12,000 MiB

  plan:
    backend: ollama
    recipeRef: ollama.qwen3-5-9b.v1
    bindings:
      onGpu: true
