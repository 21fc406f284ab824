apiVersion: nemoclaw.nvidia.com/managed-inference/v1
kind: ServingRecipe

metadata:
  id: llama-cpp.qwen3-6-35b-a3b.n1x-wsl.v1

spec:
  backend: llama-cpp

  model:
    id: ggml-org/Qwen3.6-35B-A3B-GGUF
    revision: baec3ebee244827cda0f4557eafa8b28f7545fa6
    servedName: qwen3.6-35b-a3b
    contextTokens: 131072
    toolCalls: true
    downloadBytes: 20_419_565_568
    files:
      - path: Qwen3.6-35B-A3B-Q4_K_M.gguf
        size: 20_419_565_568
        sha256: 671e47e0ec53c665d048b98c3ecbfd5236b5ca9c3e02ed19fc8f81f7b85140c7

  runtime:
    # For amd64 and arm64, built from llama.cpp 8e7f22b
    image: ghcr.io/nvidia/nemoclaw/llama-cpp-server@sha256:884a92743c386564199e730da4389225ebc6106ebdab185c0bd9ab2974ba6d5a
    imageDownloadBytes: 1_827_533_302
    executable: /usr/local/bin/llama-server
    resources:
      memoryBytes: 50_331_648_000
      tmpfsBytes: 42_949_672_960
      pidsLimit: 256

  execution:
    materializerRef: llama-cpp.single/v1
    lifecycleRef: llama-cpp.single/v1

  serve:
    arguments:
      - name: --gpu-layers
        value: all
      - name: --parallel
        value: 1
      - name: --sleep-idle-seconds
        value: -1
      - name: --batch-size
        value: 2048
      - name: --ubatch-size
        value: 512
      - name: --cache-type-k
        value: f16
      - name: --cache-type-v
        value: f16
      - name: --flash-attn
        value: "on"
      - name: --timeout
        value: 900
      - name: --jinja
      - name: --chat-template-kwargs
        value: '{"reasoning_strength":"low"}'
      - name: --metrics
      - name: --no-ui
      - name: --no-slots
      - name: --no-mmproj
      - name: --no-agent

  readiness:
    timeoutSeconds: 1800
    expectedModel: qwen3.6-35b-a3b
