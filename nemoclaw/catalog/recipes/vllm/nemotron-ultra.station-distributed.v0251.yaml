apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: vllm.nemotron-ultra.station-distributed.v0251

spec:
  backend: vllm

  bindings:
    stationTopology:
      type: topologyQualificationOutput
      qualificationId: dgx-station.gb300.dual-cx8
      schemaVersion: 1
      outputSchema: nemoclaw.nvidia.com/dual-station-topology/v1

  model:
    id: nvidia/NVIDIA-Nemotron-3-Ultra-550B-A55B-NVFP4
    revision: 183968f87ae4cedce3039313cac1fd43d112c578
    servedName: nemotron-ultra
    slugs: [nemotron-3-ultra-550b-a55b]
    contextTokens: 262144
    toolCalls: true
    downloadBytes: 352_381_245_521

  runtime:
    # v0.25.1
    image: vllm/vllm-openai@sha256:2cc49b81319f7a66a33dd8bd63a7bfddae079122b33ce51989b6828a1f038c37
    architecture: arm64
    imageDownloadBytes: 10_238_912_364
    entrypoint: engine
    # Ray's other dependencies come with vLLM, and a second copy would hide the versions that it was built with.
    components:
      msgpack:
        version: 1.2.4
        sha256:
          - 9ca1e78106675f2aed07dc37b842ce19be70010ab22c5c5c04688f0840d48539  # CPython 3.12, arm64
      ray:
        version: 2.56.0
        sha256:
          - e1fd03c6ecc5fe4c31466569e41ce0a4faf26fb930798c9d1f1eb1f405a687c8  # CPython 3.12, arm64
    resources:
      shmBytes: 17_179_869_184
      tmpfsBytes: 17_179_869_184
      ulimits:
        memlock: -1
        stack: 67_108_864
        nofile: 1_048_576

  execution:
    materializerRef: vllm.dual-dgx-station/v1
    lifecycleRef: vllm.dual-dgx-station/v1
    topologyBinding: stationTopology
    nodeCount: 2
    tensorParallelSize: 1
    pipelineParallelSize: 2

  serve:
    environment:
      NCCL_IB_ADDR_FAMILY: "AF_INET"
      NCCL_IB_DISABLE: "0"
      NCCL_IB_PCI_RELAXED_ORDERING: "1"
      NCCL_IB_QPS_PER_CONNECTION: "4"
      NCCL_IB_ROCE_VERSION_NUM: "2"
      NCCL_IB_TC: "106"
      NCCL_IGNORE_CPU_AFFINITY: "1"
      NCCL_NET_GDR_LEVEL: "PHB"
      UCX_RNDV_THRESH: "8192"
      UCX_TLS: "rc_x,cuda_copy,cuda_ipc,gdr_copy"
      VLLM_ALLOW_LONG_MAX_MODEL_LEN: "1"
      VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS: "7200"
    arguments:
      - name: --trust-remote-code
      - name: --kv-cache-dtype
        value: fp8
      - name: --distributed-timeout-seconds
        value: 7200
      - name: --enable-prefix-caching
      - name: --max-num-seqs
        value: 256
      - name: --gpu-memory-utilization
        value: 0.9
      - name: --reasoning-parser
        value: nemotron_v3
      - name: --enable-auto-tool-choice
      - name: --tool-call-parser
        value: qwen3_coder

  readiness:
    timeoutSeconds: 3600
    expectedModel: nemotron-ultra
