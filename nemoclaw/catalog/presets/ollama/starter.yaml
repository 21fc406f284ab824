apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: ollama.starter
  displayName: SmolLM2 135M on any machine
  description: >-
    A tiny model that proves the whole path in seconds; too small for real work.
    The floor is the 458 MB that it measured when loaded, rounded up for the daemon.

spec:
  selection: explicit-only
  priority: 100
  evidence: ran

  requirements:
    all:
      - fact: cluster.nodeGroups.memory.minAvailableBytes
        state: present
        operator: atLeast
        value: 600_000_000

  plan:
    backend: ollama
    recipeRef: ollama.smollm2-135m.v1
