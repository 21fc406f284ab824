apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: llama-cpp.muse-glimmer-30b.spark-single.v1

spec:
  backend: llama-cpp

  model:
    id: meta-models/Muse-Glimmer-30B-GGUF
    revision: 43c7eadd41352a299ea8e0a36b3157978dd63596
    servedName: muse-glimmer
    contextTokens: 131072
    toolCalls: true
    downloadBytes: 16_756_683_904
    files:
      - path: Muse-Glimmer-30B-KQuant-17GB-Q4_K_M.gguf
        size: 16_756_683_904
        sha256: 4cc57c0f51040a226e5a72cc47b7613f7772950e460a665f7083de89f183f60e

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
      - name: --jinja
      - name: --chat-template-kwargs
        value: '{"reasoning_strength":"low"}'
      - name: --metrics
      - name: --no-ui
      - name: --no-slots
      - name: --no-mmproj
      - name: --no-agent

  readiness:
    timeoutSeconds: 1800
    expectedModel: muse-glimmer
