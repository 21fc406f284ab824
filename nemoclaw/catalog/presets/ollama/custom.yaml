apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingPreset

metadata:
  id: ollama.custom
  displayName: Any Ollama tag
  description: The tag that --model names. It is unpinned, and its memory needs are not known.

spec:
  selection: explicit-only
  priority: 50
  evidence: pins

  requirements:
    all: []

  plan:
    backend: ollama
    recipeRef: ollama.custom.v1
    bindings:
      contextTokens: {valueFromFact: workload.contextTokens}
      toolCalls: {valueFromFact: agent.toolCalls}
