apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: vllm.nemotron-3.5-lightning-30b-a3b-nvfp4.linux-amd64-single.v1

spec:
  backend: vllm

  model:
    id: nvidia/NVIDIA-Nemotron-3.5-Lightning-30B-A3B-NVFP4
    revision: 0dcd680e5585c791728c83342b311d0a0026dbeb
    servedName: nvidia-nemotron-3.5-lightning-30b-a3b-nvfp4
    slugs: [nemotron-3.5-lightning-30b]
    contextTokens: 65536
    toolCalls: true
    downloadBytes: 21_561_882_284

  runtime:
    # v0.27.1
    image: vllm/vllm-openai@sha256:c2f3b1b964e47809b722b5e75b61b1e7b39a50f70388cf2bf2418f16a9f31da2
    architecture: amd64
    imageDownloadBytes: 9_110_652_559
    entrypoint: engine
    resources:
      hostIpc: true
      shmBytes: 34_359_738_368
      ulimits:
        memlock: -1
        stack: 67_108_864

  execution:
    materializerRef: vllm.single/v1
    lifecycleRef: vllm.single/v1

  serve:
    arguments:
      - name: --max-num-seqs
        value: 1
      - name: --gpu-memory-utilization
        value: 0.75
      - name: --max-num-batched-tokens
        value: 4096
      - name: --mamba-backend
        value: flashinfer
      - name: --enable-auto-tool-choice
      - name: --tool-call-parser
        value: qwen3_coder
      - name: --reasoning-parser
        value: nemotron_v3

  readiness:
    timeoutSeconds: 1800
    expectedModel: nvidia-nemotron-3.5-lightning-30b-a3b-nvfp4
