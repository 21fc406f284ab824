apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: vllm.nemotron-3-ultra-550b-a55b-nvfp4.station-arm64-single.v1

spec:
  backend: vllm

  model:
    id: nvidia/NVIDIA-Nemotron-3-Ultra-550B-A55B-NVFP4
    revision: 183968f87ae4cedce3039313cac1fd43d112c578
    servedName: nvidia/nemotron-3-ultra-550b-a55b
    slugs: [nemotron-3-ultra-550b-a55b]
    contextTokens: 262144
    toolCalls: true
    downloadBytes: 352_381_245_521

  runtime:
    # v0.22.0
    image: vllm/vllm-openai@sha256:0fec7ec5f3e6bc168e54899935fb0557da908a4832a1dbc88e2debcf2f889416
    architecture: arm64
    imageDownloadBytes: 10_670_087_425
    entrypoint: engine
    resources:
      hostIpc: true
      shmBytes: 17_179_869_184
      ulimits:
        memlock: -1
        stack: 67_108_864

  execution:
    materializerRef: vllm.single/v1
    lifecycleRef: vllm.single/v1

  serve:
    extraArgumentsAllowed: true
    environment:
      VLLM_WEIGHT_OFFLOADING_DISABLE_PIN_MEMORY: "1"
      VLLM_NVFP4_GEMM_BACKEND: "flashinfer-trtllm"
    arguments:
      - name: --cpu-offload-gb
        value: 150
      - name: --cpu-offload-params
        value: experts
      - name: --kernel-config
        value: '{"enable_flashinfer_autotune":false}'
      - name: --speculative-config
        value: '{"method":"nemotron_h_mtp","num_speculative_tokens":3}'
      - name: --max-num-seqs
        value: 256
      - name: --gpu-memory-utilization
        value: 0.9
      - name: --reasoning-parser
        value: nemotron_v3
      - name: --enable-auto-tool-choice
      - name: --tool-call-parser
        value: qwen3_coder
      - name: --default-chat-template-kwargs
        value: '{"enable_thinking":true,"force_nonempty_content":true}'

  readiness:
    timeoutSeconds: 3600
    expectedModel: nvidia/nemotron-3-ultra-550b-a55b
