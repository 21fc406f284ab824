apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: vllm.qwen3-6-35b-a3b-nvfp4.spark-single-64gb.v1

spec:
  backend: vllm

  model:
    id: nvidia/Qwen3.6-35B-A3B-NVFP4
    revision: 491c2f1ea524c639598bf8fa787a93fed5a6fbce
    servedName: nvidia/Qwen3.6-35B-A3B-NVFP4
    slugs: [qwen3.6-35b-a3b-nvfp4]
    contextTokens: 32768
    toolCalls: true
    downloadBytes: 23_500_000_000

  runtime:
    # 26.05.post1-py3
    image: nvcr.io/nvidia/vllm@sha256:9204569b17ee4c0eff75194b8e6e458479c8aee18953b5ab9cf359fcdac659e2
    architecture: arm64
    imageDownloadBytes: 9_603_085_145
    imageUnpackedBytes: 27_658_526_720
    entrypoint: wrapper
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
        value: 0.5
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
        value: 1
      - name: --max-num-batched-tokens
        value: 4096
      - name: --enable-chunked-prefill
      - name: --async-scheduling
      - name: --enable-prefix-caching
      - name: --enable-auto-tool-choice
      - name: --tool-call-parser
        value: qwen3_coder
      - name: --reasoning-parser
        value: qwen3
      - name: --load-format
        value: safetensors
      - name: --safetensors-load-strategy
        value: lazy

  readiness:
    timeoutSeconds: 1800
    expectedModel: nvidia/Qwen3.6-35B-A3B-NVFP4
