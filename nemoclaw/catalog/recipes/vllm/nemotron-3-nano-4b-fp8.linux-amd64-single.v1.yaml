apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: vllm.nemotron-3-nano-4b-fp8.linux-amd64-single.v1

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
    # 26.03.post1-py3
    image: nvcr.io/nvidia/vllm@sha256:7be6c2f676c36059a494fe17254e69ae5c677535ba6191044e5fc8e42a91c773
    architecture: amd64
    imageDownloadBytes: 8_928_665_752
    entrypoint: wrapper
    components:
      fastsafetensors:  # it declares typer, but imports only torch
        version: 0.3.2
        sha256:
          - 6a932d7166c9e17e48aca3e5503d326bc6fc73fce6dc985ae6bd2ccc0f308b14  # CPython 3.12, amd64
          - 41297f01d3e2585e86fbc56df499f140b233ec8d6cb17c3f95b5e81a8b98a53e  # CPython 3.13, amd64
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
