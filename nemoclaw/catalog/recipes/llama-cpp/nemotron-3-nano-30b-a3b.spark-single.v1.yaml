apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: llama-cpp.nemotron-3-nano-30b-a3b.spark-single.v1

spec:
  backend: llama-cpp

  model:
    id: unsloth/Nemotron-3-Nano-30B-A3B-GGUF
    revision: 9ad8b366c308f931b2a96b9306f0b41aef9cd405
    servedName: nvidia-nemotron-3-nano-30b-a3b
    contextTokens: 262144
    toolCalls: true
    downloadBytes: 22_833_947_424
    files:
      - path: Nemotron-3-Nano-30B-A3B-UD-Q4_K_XL.gguf
        size: 22_833_947_424
        sha256: 627f5b04aedc97f967332f331bd75b7a4ed2f33ca83e6ee74b44235cc1887890

  runtime:
    # For amd64 and arm64, built from llama.cpp 8e7f22b
    image: ghcr.io/nvidia/nemoclaw/llama-cpp-server@sha256:9d0cddd7bcaf98d3b75a7fc8c7ce3af3a9973b5f23a8092e7e93a9afc473a675
    imageDownloadBytes: 1_827_478_485
    executable: /usr/local/bin/llama-server
    resources:
      memoryBytes: 51_539_607_552
      tmpfsBytes: 42_949_672_960
      pidsLimit: 256

  execution:
    materializerRef: llama-cpp.single/v1
    lifecycleRef: llama-cpp.single/v1

  serve:
    arguments:
      - name: --gpu-layers
        value: all
      - name: --parallel
        value: 1
      - name: --sleep-idle-seconds
        value: -1
      - name: --batch-size
        value: 2048
      - name: --ubatch-size
        value: 512
      - name: --cache-type-k
        value: f16
      - name: --cache-type-v
        value: f16
      - name: --flash-attn
        value: "on"
      - name: --timeout
        value: 900
      - name: --metrics
      - name: --no-ui
      - name: --no-slots
      - name: --no-mmproj
      - name: --no-agent

  readiness:
    timeoutSeconds: 1800
    expectedModel: nvidia-nemotron-3-nano-30b-a3b
