apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: vllm.nemotron-3-nano-4b-fp8.optimized-arm64-single.v1

spec:
  backend: vllm

  model:
    id: nvidia/NVIDIA-Nemotron-3-Nano-4B-FP8
    revision: 3fe6dab75665a93884214ad4b1b95cf02717d081
    servedName: nvidia/NVIDIA-Nemotron-3-Nano-4B-FP8
    slugs: [nemotron-3-nano-4b]
    contextTokens: 262144
    toolCalls: true
    downloadBytes: 5_280_000_000

  runtime:
    # 26.05.post1-py3
    image: nvcr.io/nvidia/vllm@sha256:9204569b17ee4c0eff75194b8e6e458479c8aee18953b5ab9cf359fcdac659e2
    architecture: arm64
    imageDownloadBytes: 9_603_085_145
    imageUnpackedBytes: 27_658_526_720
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
      - name: --reasoning-parser
        value: nemotron_v3
      - name: --load-format
        value: fastsafetensors
      - name: --enable-auto-tool-choice
      - name: --tool-call-parser
        value: qwen3_coder

  readiness:
    timeoutSeconds: 1800
    expectedModel: nvidia/NVIDIA-Nemotron-3-Nano-4B-FP8
