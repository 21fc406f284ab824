apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: vllm.qwen3-6-27b-fp8.linux-arm64-single.v1

spec:
  backend: vllm

  model:
    id: Qwen/Qwen3.6-27B-FP8
    revision: e89b16ebf1988b3d6befa7de50abc2d76f26eb09
    servedName: Qwen/Qwen3.6-27B-FP8
    slugs: [qwen3.6-27b]
    contextTokens: 262144
    toolCalls: true
    downloadBytes: 30_900_000_000

  runtime:
    # 26.03.post1-py3
    image: nvcr.io/nvidia/vllm@sha256:447995cbb57e6c7cf792cab95e9852e5f62b5fb6d2f39e030fa4eda9a54eadb4
    architecture: arm64
    imageDownloadBytes: 9_278_081_698
    entrypoint: wrapper
    components:
      fastsafetensors:  # it declares typer, but imports only torch
        version: 0.3.2
        sha256:
          - 69f4d8cbd3b542e5ddf7fee8136cf35e1524f9c30e118f64a0e846dab7e8de6b  # CPython 3.12, arm64
          - 93cd3fd6f3c66334edbfc64f3e2457f4b622c38c16074616a0dc2d972b0a65b7  # CPython 3.13, arm64
    resources:
      hostIpc: true
      shmBytes: 68_719_476_736
      ulimits:
        memlock: -1
        stack: 67_108_864

  execution:
    materializerRef: vllm.single/v1
    lifecycleRef: vllm.single/v1

  serve:
    extraArgumentsAllowed: true
    arguments:
      - name: --gpu-memory-utilization
        value: 0.7
      - name: --max-num-seqs
        value: 4
      - name: --reasoning-parser
        value: qwen3
      - name: --enable-auto-tool-choice
      - name: --tool-call-parser
        value: qwen3_coder
      - name: --load-format
        value: fastsafetensors
      - name: --enable-prefix-caching

  readiness:
    timeoutSeconds: 1800
    expectedModel: Qwen/Qwen3.6-27B-FP8
