apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: vllm.deepseek-v4-flash.station-arm64-single.v1

spec:
  backend: vllm

  model:
    id: deepseek-ai/DeepSeek-V4-Flash
    revision: 60d8d70770c6776ff598c94bb586a859a38244f1
    servedName: deepseek-ai/DeepSeek-V4-Flash
    slugs: [deepseek-v4-flash]
    contextTokens: 1048576
    toolCalls: true
    # As published, and perhaps overstated: it is also the figure for Nemotron 3 Ultra.
    downloadBytes: 352_381_000_000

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
      - name: --kv-cache-dtype
        value: fp8
      - name: --block-size
        value: 256
      - name: --enable-prefix-caching
      - name: --gpu-memory-utilization
        value: 0.92
      - name: --compilation-config
        value: '{"cudagraph_mode":"FULL_AND_PIECEWISE","custom_ops":["all"]}'
      - name: --attention_config.use_fp4_indexer_cache
        value: "True"
      - name: --tokenizer-mode
        value: deepseek_v4
      - name: --tool-call-parser
        value: deepseek_v4
      - name: --enable-auto-tool-choice
      - name: --reasoning-parser
        value: deepseek_v4
      - name: --no-disable-hybrid-kv-cache-manager
      - name: --disable-uvicorn-access-log
      - name: --max-cudagraph-capture-size
        value: 128
      - name: --speculative-config
        value: '{"method":"mtp","num_speculative_tokens":3}'
      - name: --max-num-batched-tokens
        value: 8192
      - name: --max-num-seqs
        value: 16
      - name: --prefix-cache-retention-interval
        value: auto

  readiness:
    timeoutSeconds: 1800
    expectedModel: deepseek-ai/DeepSeek-V4-Flash
