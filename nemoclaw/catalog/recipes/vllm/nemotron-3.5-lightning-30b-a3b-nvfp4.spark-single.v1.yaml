apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: vllm.nemotron-3.5-lightning-30b-a3b-nvfp4.spark-single.v1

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
    image: vllm/vllm-openai@sha256:3af90144a0926e5c5fe46ee16e5201e763dd854538b9d7ce433755f11dadaf78
    architecture: arm64
    imageDownloadBytes: 12_691_539_532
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
    environment:
      VLLM_USE_RUST_FRONTEND: "0"
    arguments:
      - name: --max-num-seqs
        value: 1
      - name: --gpu-memory-utilization
        value: 0.65
      - name: --kv-cache-dtype
        value: fp8
      - name: --moe-backend
        value: marlin
      - name: --max-num-batched-tokens
        value: 4096
      - name: --speculative-config
        value: '{"method":"mtp","num_speculative_tokens":1,"moe_backend":"flashinfer_cutlass"}'
      - name: --mamba-backend
        value: flashinfer
      - name: --mamba-ssm-cache-dtype
        value: float16
      - name: --enable-mamba-cache-stochastic-rounding
      - name: --mamba-cache-philox-rounds
        value: 5
      - name: --enable-prefix-caching
      - name: --mamba-cache-mode
        value: align
      - name: --compilation-config
        value: '{"cudagraph_capture_sizes":[1,2,4,8,16,24,32,40,48,56,64,72,80,88,96,104,112,120,128,136,144,152,160,168,176,184,192,200,208,216,224,232,240,248,256,1024,2048,4096]}'
      - name: --enable-auto-tool-choice
      - name: --tool-call-parser
        value: step3p5
      - name: --reasoning-parser
        value: step3p5

  readiness:
    timeoutSeconds: 1800
    expectedModel: nvidia-nemotron-3.5-lightning-30b-a3b-nvfp4
