apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: vllm.qwen3-6-35b-a3b-nvfp4.spark-single.v1

spec:
  backend: vllm

  model:
    id: nvidia/Qwen3.6-35B-A3B-NVFP4
    revision: 491c2f1ea524c639598bf8fa787a93fed5a6fbce
    servedName: nvidia/Qwen3.6-35B-A3B-NVFP4
    slugs: [qwen3.6-35b-a3b-nvfp4]
    contextTokens: 262144
    toolCalls: true
    downloadBytes: 23_500_000_000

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
        value: 0.4
      - name: --dtype
        value: auto
      - name: --quantization
        value: modelopt
      - name: --kv-cache-dtype
        value: fp8
      - name: --attention-backend
        value: flashinfer
      - name: --moe-backend
        value: marlin
      - name: --max-num-seqs
        value: 4
      - name: --max-num-batched-tokens
        value: 8192
      - name: --enable-chunked-prefill
      - name: --async-scheduling
      - name: --enable-prefix-caching
      - name: --enable-auto-tool-choice
      - name: --tool-call-parser
        value: qwen3_coder
      - name: --reasoning-parser
        value: qwen3
      - name: --load-format
        value: fastsafetensors

  readiness:
    timeoutSeconds: 1800
    expectedModel: nvidia/Qwen3.6-35B-A3B-NVFP4
