apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: vllm.muse-glimmer-30b-nvfp4-w4a4.spark-single.v1

spec:
  backend: vllm

  model:
    id: Inferact/Muse-Glimmer-30B-NVFP4-W4A4
    revision: d35cb79050f419c457611b1cee5c5d15b176f285
    servedName: muse-glimmer
    slugs: [muse-glimmer-30b]
    contextTokens: 32768
    toolCalls: true
    downloadBytes: 25_447_097_878

  runtime:
    image: vllm/vllm-openai@sha256:b0e84e5f2b00a7268e4fdda332790ebd4bfb166b64757e166914753afaeee965
    architecture: arm64
    imageDownloadBytes: 9_706_339_423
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
      - name: --gpu-memory-utilization
        value: 0.75
      - name: --max-num-seqs
        value: 1
      - name: --max-num-batched-tokens
        value: 4096
      - name: --enable-auto-tool-choice
      - name: --tool-call-parser
        value: muse_glimmer
      - name: --reasoning-parser
        value: muse_glimmer
      - name: --generation-config
        value: auto

  readiness:
    timeoutSeconds: 1800
    expectedModel: muse-glimmer
