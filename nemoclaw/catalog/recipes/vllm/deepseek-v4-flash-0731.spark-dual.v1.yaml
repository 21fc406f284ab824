apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: vllm.deepseek-v4-flash-0731.spark-dual.v1

spec:
  backend: vllm

  bindings:
    sparkTopology:
      type: topologyQualificationOutput
      qualificationId: host-cluster.direct-cx7
      schemaVersion: 1
      outputSchema: nemoclaw.nvidia.com/managed-cluster-topology/v1

  model:
    id: deepseek-ai/DeepSeek-V4-Flash-0731
    revision: 9e165c30e2704aec5d9d593cce3eebd58bbef1cb
    servedName: deepseek-v4-flash-0731
    contextTokens: 1048576
    toolCalls: true
    downloadBytes: 166_898_661_074

  runtime:
    image: ghcr.io/anemll/dspark-vllm-gx10@sha256:a83948492cf13df455170fb42885f5ef4db54fefe0feff0f841ecbff464ac9d8
    architecture: arm64
    imageDownloadBytes: 9_787_537_825
    entrypoint: engine
    executable: /usr/local/bin/vllm
    modelMounts:
      /usr/local/lib/python3.12/dist-packages/vllm/tokenizers/deepseek_v4_encoding.py: encoding/encoding_dsv4.py
    resources:
      hostIpc: true
      shmBytes: 68_719_476_736
      tmpfsBytes: 17_179_869_184
      ulimits:
        memlock: -1
        stack: 67_108_864

  execution:
    materializerRef: vllm.dual-dgx-spark/v1
    lifecycleRef: vllm.dual-dgx-spark/v1
    topologyBinding: sparkTopology
    nodeCount: 2
    tensorParallelSize: 2
    pipelineParallelSize: 1

  serve:
    environment:
      CUTE_DSL_ARCH: "sm_121a"
      DG_JIT_NVCC_COMPILER: "/usr/local/cuda/bin/nvcc"
      DG_JIT_USE_NVRTC: "0"
      FLASHINFER_CUDA_ARCH_LIST: "12.1a"
      FLASHINFER_DISABLE_VERSION_CHECK: "1"
      FLASHINFER_WORKSPACE_BASE: "/root/.cache/vllm/flashinfer"
      HF_HUB_DISABLE_XET: "1"
      NCCL_CROSS_NIC: "1"
      NCCL_CUMEM_ENABLE: "0"
      NCCL_DEBUG: "WARN"
      NCCL_IB_DISABLE: "0"
      NCCL_IGNORE_CPU_AFFINITY: "1"
      NCCL_NET: "IB"
      NCCL_NVLS_ENABLE: "0"
      PYTORCH_CUDA_ALLOC_CONF: "expandable_segments:True"
      TILELANG_CLEANUP_TEMP_FILES: "1"
      TORCH_CUDA_ARCH_LIST: "12.1a"
      VLLM_ALLOW_LONG_MAX_MODEL_LEN: "1"
      VLLM_B12X_W4A16_FORCE_BLOCKS_MAX_M: "16"
      VLLM_B12X_W4A16_FORCE_BLOCKS_PER_SM: "0"
      VLLM_MEMORY_PROFILER_ESTIMATE_CUDAGRAPHS: "0"
      VLLM_SPARSE_INDEXER_MAX_LOGITS_MB: "256"
      VLLM_USE_B12X_MOE: "1"
      VLLM_USE_BREAKABLE_CUDAGRAPH: "0"
      VLLM_USE_FLASHINFER_SAMPLER: "1"
    arguments:
      - name: --kv-cache-dtype
        value: nvfp4_ds_mla
      - name: --block-size
        value: 256
      - name: --max-num-seqs
        value: 6
      - name: --max-num-batched-tokens
        value: 8192
      - name: --max-cudagraph-capture-size
        value: 36
      - name: --gpu-memory-utilization
        value: 0.8
      - name: --enable-prefix-caching
      - name: --enable-prompt-tokens-details
      - name: --async-scheduling
      - name: --enable-chunked-prefill
      - name: --speculative-config
        value: '{"method":"dspark","num_speculative_tokens":5,"draft_sample_method":"probabilistic"}'
      - name: --tokenizer-mode
        value: deepseek_v4
      - name: --moe-backend
        value: flashinfer_b12x
      - name: --tool-call-parser
        value: deepseek_v4
      - name: --enable-auto-tool-choice
      - name: --reasoning-parser
        value: deepseek_v4
      - name: --reasoning-config
        value: '{"reasoning_parser":"deepseek_v4","reasoning_start_str":"<think>","reasoning_end_str":"</think>"}'
      - name: --default-chat-template-kwargs
        value: '{"thinking":true,"reasoning_effort":"low"}'
      - name: --generation-config
        value: vllm
      - name: --enable-flashinfer-autotune

  readiness:
    timeoutSeconds: 3600
    expectedModel: deepseek-v4-flash-0731
