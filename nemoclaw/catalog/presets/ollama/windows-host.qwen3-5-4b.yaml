apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: ollama.windows-host.qwen3-5-4b
  displayName: Qwen3.5 4B on the Windows host of WSL
  description: >-
    Served by the Ollama that runs on Windows. The floor of 7,000 MiB is an estimate: twice the
    3,170 MiB download, for the weights and the context, plus 512 MiB for the engine, rounded up to
    the next 500.

spec:
  selection: explicit-only
  priority: 486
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
        value: 7_340_032_000 # 7,000 MiB

  plan:
    backend: ollama
    recipeRef: ollama.qwen3-5-4b.v1
    bindings:
      onGpu: true
      placement: windows-host
