apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: ollama.custom.v1

spec:
  backend: ollama

  bindings:
    contextTokens: {type: integer}
    toolCalls: {type: boolean}

  model:
    contextTokens: 8192 # where --context and --agent ask for none

  runtime:
    minimumVersion: 0.24.0 # the oldest that was tried; verification catches what it cannot do
    releases:
      - version: 0.40.18
        os: linux
        architectures: [amd64]
        files:
          - url: https://github.com/ollama/ollama/releases/download/v0.40.18/ollama-linux-amd64.tar.zst
            sha256: b82649006cb5b54ed1237fa2d1a26a7f939a4fd03150033759acbff7ff315adf
            size: 1_648_243_083
      - version: 0.40.18
        os: linux
        architectures: [arm64]
        files:
          - url: https://github.com/ollama/ollama/releases/download/v0.40.18/ollama-linux-arm64.tar.zst
            sha256: 63f01dae3b65641866991e75e2aecb7aed8a4041f4c2c3c7d92862c5a47ebed6
            size: 1_704_011_634
      - version: 0.40.18
        os: darwin
        architectures: [amd64, arm64]
        files:
          - url: https://github.com/ollama/ollama/releases/download/v0.40.18/ollama-darwin.tgz
            sha256: 015261f434d31d7f0781f8ba6b59cc8e1f70ecb562a4e6db44dfdd5e02f7e562

  execution:
    materializerRef: ollama.single/v1
    lifecycleRef: ollama.single/v1

  readiness:
    timeoutSeconds: 600
