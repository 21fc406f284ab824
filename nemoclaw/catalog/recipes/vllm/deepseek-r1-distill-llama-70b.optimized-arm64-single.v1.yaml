apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: vllm.deepseek-r1-distill-llama-70b.optimized-arm64-single.v1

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
