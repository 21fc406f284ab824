apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: vllm.qwen.spark-distributed.v1

spec:
  backend: vllm

  bindings:
    sparkTopology:
      type: topologyQualificationOutput
      qualificationId: dgx-spark.gb10.eight-node-fabric
      schemaVersion: 1
      outputSchema: nemoclaw.nvidia.com/switched-cluster-topology/v1

  model:
    id: Qwen/Qwen3.6-27B-FP8
    revision: e89b16ebf1988b3d6befa7de50abc2d76f26eb09
    servedName: Qwen/Qwen3.6-27B-FP8
    slugs: [qwen3.6-27b]
    contextTokens: 262144
    toolCalls: true
    downloadBytes: 30_900_000_000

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
      tmpfsBytes: 17_179_869_184
      ulimits:
        memlock: -1
        stack: 67_108_864

  execution:
    materializerRef: vllm.eight-dgx-spark/v1
    lifecycleRef: vllm.eight-dgx-spark/v1
    topologyBinding: sparkTopology
    nodeCount: 8
    # A pipeline crosses the switch seven times for a token, where tensor parallelism would hold all eight
    # nodes for two all-reduces in every layer. It also leaves heads and FP8 blocks whole, as on one Spark.
    tensorParallelSize: 1
    pipelineParallelSize: 8

  serve:
    environment:
      NCCL_CUMEM_ENABLE: "0"
      NCCL_DEBUG: "WARN"
      NCCL_IB_DISABLE: "0"
      NCCL_IGNORE_CPU_AFFINITY: "1"
      NCCL_NET: "IB"
      NCCL_NVLS_ENABLE: "0"
    arguments:
      - name: --gpu-memory-utilization
        value: 0.7
      - name: --max-num-seqs
        value: 32  # the four of one Spark, for each stage
      - name: --reasoning-parser
        value: qwen3
      - name: --enable-auto-tool-choice
      - name: --tool-call-parser
        value: qwen3_coder
      - name: --enable-prefix-caching

  readiness:
    timeoutSeconds: 3600
    expectedModel: Qwen/Qwen3.6-27B-FP8
