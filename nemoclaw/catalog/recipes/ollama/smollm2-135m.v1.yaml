apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: ollama.smollm2-135m.v1

spec:
  backend: ollama

  model:
    id: HuggingFaceTB/SmolLM2-135M-Instruct
    revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
    contextTokens: 8192
    downloadBytes: 271_169_733
    # These four import to the same Ollama manifest as the whole repository does.
    files:
      - path: config.json
        size: 861
        sha256: 8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a
        gitSha1: 36293b6099200eb8aeb55ae2c01bca2ba46d80d0
      - path: model.safetensors
        size: 269_060_552
        sha256: 5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c
      - path: tokenizer.json
        size: 2_104_556
        sha256: 9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c
        gitSha1: f922b1797f0c88e71addc8393787831f2477a4bd
      - path: tokenizer_config.json
        size: 3764
        sha256: 4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df
        gitSha1: 8c7b22013909450429303ed10be4398bd63f5457

  runtime:
    minimumVersion: 0.24.0
    conda:
      version: 0.24.0
      build: cpu_hacd46da_0
      os: linux
      architectures: [amd64]
      downloadBytes: 23_850_892 # with its four dependencies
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
    timeoutSeconds: 120
