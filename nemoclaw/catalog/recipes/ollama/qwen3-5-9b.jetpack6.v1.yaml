apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: ollama.qwen3-5-9b.jetpack6.v1

spec:
  backend: ollama

  bindings:
    onGpu: {type: boolean, default: false}

  model:
    id: qwen3.5:9b
    contextTokens: 65536
    toolCalls: true
    downloadBytes: 6_550_825_550
    knownDigests:
      - 56671c2ab9385f9cfcb404638e32cd62d88e3501d44822208363c010179a3c90
      - 6488c96fa5faab64bb65cbd30d4289e20e6130ef535a93ef9a49f42eda893ea7

  runtime:
    minimumVersion: 0.32.9
    architecture: arm64
    # The newest release for which the JetPack 6 add-on has a known digest.
    releases:
      - version: 0.32.15
        os: linux
        architectures: [arm64]
        files:
          - url: https://github.com/ollama/ollama/releases/download/v0.32.15/ollama-linux-arm64.tar.zst
            sha256: c898270b1690eab0f51aa9e9197686b7b4c6a7d88b83967763818f3127e477e9
          - url: https://github.com/ollama/ollama/releases/download/v0.32.15/ollama-linux-arm64-jetpack6.tar.zst
            sha256: 344636e28d3bd31ab44caae5ac917c02cbb77b4ab692acc9ef90fc83b6c80a02

  execution:
    materializerRef: ollama.single/v1
    lifecycleRef: ollama.single/v1

  readiness:
    timeoutSeconds: 600
