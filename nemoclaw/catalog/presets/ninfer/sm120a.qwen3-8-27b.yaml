apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: ninfer.sm120a.qwen3-8-27b
  displayName: Qwen3.8 27B with NInfer on an RTX 5090 or PRO 6000 Blackwell
  description: >-
    The engine's documentation runs these settings on a 24 GB card, and gives no finer figure.
    The floor of 23,000 MiB free is such a card (24,564 MiB) less about 1.5 GiB for a desktop; it was not measured.
    The engine pins 8 GiB of system memory by default.

spec:
  selection: explicit-only
  priority: 300
  evidence: lab

  requirements:
    all:
      - readiness:
          scope: everyNode
          kind: capability
          id: host.ninfer.usable
          state: present

      # A build runs on one architecture.
      - readiness:
          scope: everyNode
          kind: observation
          id: host.ninfer.cuda_architecture
          state: present
          operator: equals
          value: sm120a

      - fact: cluster.nodeGroups.accelerators.minComputeCapability
        state: present
        operator: equals
        value: 120

      - fact: cluster.nodeGroups.accelerators.minAvailableMemoryBytes
        state: present
        operator: atLeast
        value: 24_117_248_000 # 23,000 MiB

      - fact: cluster.nodeGroups.memory.minAvailableBytes
        state: present
        operator: atLeast
        value: 8_589_934_592 # 8 GiB

  plan:
    backend: ninfer
    recipeRef: ninfer.qwen3-8-27b.240k.v1
