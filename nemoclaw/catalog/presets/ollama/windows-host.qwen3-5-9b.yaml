apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: ollama.windows-host.qwen3-5-9b
  displayName: Qwen3.5 9B on the Windows host of WSL
  description: >-
    Served by the Ollama that runs on Windows. The floor is the 12,000 MiB that NVIDIA/NemoClaw sets
    for this model.

spec:
  selection: explicit-only
  priority: 490
  evidence: pins
  aliases: [express]

  requirements:
    all:
      - readiness:
          scope: everyNode
          kind: capability
          id: host.ollama.windows_placement
          state: present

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
      placement: windows-host
