apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: ninfer.qwen3-8-27b.64k.v1

spec:
  backend: ninfer

  # Its publisher gives a size and a hash, and no commit. An older file had the same name.
  model:
    id: neroued/Qwen3.8-27B-NInfer
    servedName: qwen3.8-27b
    contextTokens: 65536
    downloadBytes: 20_437_521_664
    files:
      - path: qwen3_8_27b.ninfer
        size: 20_437_521_664
        sha256: 81f924d440c27261d820c19a9f8d45794c5aee410f8a68bd358133fa8c0375da

  runtime: {}

  execution:
    materializerRef: ninfer.single/v1
    lifecycleRef: ninfer.single/v1

  # The engine's documented example for an RTX 3090.
  serve:
    arguments:
      - name: --kv-dtype
        value: int8
      - name: --spec
        value: mtp
      - name: --draft-tokens
        value: 3
      - name: --lm-head-draft

  readiness:
    timeoutSeconds: 900
    expectedModel: qwen3.8-27b
