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
      os: linux
      architectures: [amd64]
      packages:
        - file: ollama-0.24.0-cpu_hacd46da_0.conda
          size: 15_507_498
          sha256: e392b5db5354c3e8870faf8585141b164b55049af3cbd5cc3bbfe4c30bac35a9
        - file: libstdcxx-16.2.0-h934c35e_7.conda
          size: 6_615_436
          sha256: fa7018298629fc429971fffd6ecba3d27a7b02e4e890d6a93ea01ffebe8cb745
        - file: libgcc-16.2.0-ha9f2e26_7.conda
          size: 1_058_444
          sha256: e031634c3a928f9594eba868bc46ef5230d6571a364a0c63215b06c4563bfcea
        - file: libgomp-16.2.0-he0feb66_7.conda
          size: 640_566
          sha256: 92a0bb350c7be6a4eedcb4e111c60aefd176018e6b1c009a6e025dbe9bbcd758
        - file: _openmp_mutex-4.5-20_gnu.conda
          size: 28_948
          sha256: 1dd3fffd892081df9726d7eb7e0dea6198962ba775bd88842135a4ddb4deb3c9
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
