apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: vllm.deepseek-r1-distill-llama-70b.linux-arm64-single.v1

spec:
  backend: vllm

  model:
    id: deepseek-ai/DeepSeek-R1-Distill-Llama-70B
    revision: b1c0b44b4369b597ad119a196caf79a9c40e141e
    servedName: deepseek-ai/DeepSeek-R1-Distill-Llama-70B
    slugs: [deepseek-r1-distill-70b]
    contextTokens: 32768
    toolCalls: true
    gated: true
    downloadBytes: 141_000_000_000

  runtime:
    # 26.03.post1-py3
    image: nvcr.io/nvidia/vllm@sha256:447995cbb57e6c7cf792cab95e9852e5f62b5fb6d2f39e030fa4eda9a54eadb4
    architecture: arm64
    imageDownloadBytes: 9_278_081_698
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
        value: 0.7
      - name: --max-num-seqs
        value: 4
      - name: --reasoning-parser
        value: deepseek_r1
      - name: --enable-auto-tool-choice
      - name: --tool-call-parser
        value: hermes

  readiness:
    timeoutSeconds: 1800
    expectedModel: deepseek-ai/DeepSeek-R1-Distill-Llama-70B
