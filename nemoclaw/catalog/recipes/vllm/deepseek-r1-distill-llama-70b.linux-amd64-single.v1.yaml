apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: vllm.deepseek-r1-distill-llama-70b.linux-amd64-single.v1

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
    image: nvcr.io/nvidia/vllm@sha256:7be6c2f676c36059a494fe17254e69ae5c677535ba6191044e5fc8e42a91c773
    architecture: amd64
    imageDownloadBytes: 8_928_665_752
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
