# For each recipe, the arguments after the executable that NVIDIA/NemoClaw starts vLLM with.

vllm.deepseek-r1-distill-llama-70b.linux-amd64-single.v1: >-
  serve deepseek-ai/DeepSeek-R1-Distill-Llama-70B --tensor-parallel-size 1 --pipeline-parallel-size 1
  --data-parallel-size 1 --port 8000 --max-model-len 32768
  --revision b1c0b44b4369b597ad119a196caf79a9c40e141e
  --served-model-name deepseek-ai/DeepSeek-R1-Distill-Llama-70B --gpu-memory-utilization 0.7
  --max-num-seqs 4 --reasoning-parser deepseek_r1 --enable-auto-tool-choice --tool-call-parser hermes

vllm.deepseek-r1-distill-llama-70b.linux-arm64-single.v1: >-
  serve deepseek-ai/DeepSeek-R1-Distill-Llama-70B --tensor-parallel-size 1 --pipeline-parallel-size 1
  --data-parallel-size 1 --port 8000 --max-model-len 32768
  --revision b1c0b44b4369b597ad119a196caf79a9c40e141e
  --served-model-name deepseek-ai/DeepSeek-R1-Distill-Llama-70B --gpu-memory-utilization 0.7
  --max-num-seqs 4 --reasoning-parser deepseek_r1 --enable-auto-tool-choice --tool-call-parser hermes

vllm.deepseek-r1-distill-llama-70b.optimized-arm64-single.v1: >-
  serve deepseek-ai/DeepSeek-R1-Distill-Llama-70B --tensor-parallel-size 1 --pipeline-parallel-size 1
  --data-parallel-size 1 --port 8000 --max-model-len 32768
  --revision b1c0b44b4369b597ad119a196caf79a9c40e141e
  --served-model-name deepseek-ai/DeepSeek-R1-Distill-Llama-70B --gpu-memory-utilization 0.7
  --max-num-seqs 4 --reasoning-parser deepseek_r1 --enable-auto-tool-choice --tool-call-parser hermes

vllm.deepseek-v4-flash.station-arm64-single.v1: >-
  serve deepseek-ai/DeepSeek-V4-Flash --tensor-parallel-size 1 --pipeline-parallel-size 1
  --data-parallel-size 1 --port 8000 --max-model-len 1048576
  --revision 60d8d70770c6776ff598c94bb586a859a38244f1 --served-model-name deepseek-ai/DeepSeek-V4-Flash
  --kv-cache-dtype fp8 --block-size 256 --enable-prefix-caching --gpu-memory-utilization 0.92
  --compilation-config '{"cudagraph_mode":"FULL_AND_PIECEWISE","custom_ops":["all"]}'
  --attention_config.use_fp4_indexer_cache True --tokenizer-mode deepseek_v4 --tool-call-parser deepseek_v4
  --enable-auto-tool-choice --reasoning-parser deepseek_v4 --no-disable-hybrid-kv-cache-manager
  --disable-uvicorn-access-log --max-cudagraph-capture-size 128
  --speculative-config '{"method":"mtp","num_speculative_tokens":3}' --max-num-batched-tokens 8192
  --max-num-seqs 16 --prefix-cache-retention-interval auto

vllm.muse-glimmer-30b-nvfp4-w4a4.linux-amd64-single.v1: >-
  serve Inferact/Muse-Glimmer-30B-NVFP4-W4A4 --tensor-parallel-size 1 --pipeline-parallel-size 1
  --data-parallel-size 1 --port 8000 --max-model-len 32768
  --revision d35cb79050f419c457611b1cee5c5d15b176f285 --served-model-name muse-glimmer
  --tokenizer /root/.cache/huggingface/hub/models--Inferact--Muse-Glimmer-30B-NVFP4-W4A4/snapshots/d35cb79050f419c457611b1cee5c5d15b176f285
  --tokenizer-revision d35cb79050f419c457611b1cee5c5d15b176f285 --gpu-memory-utilization 0.75
  --max-num-seqs 1 --max-num-batched-tokens 4096 --enable-auto-tool-choice --tool-call-parser muse_glimmer
  --reasoning-parser muse_glimmer --generation-config auto

vllm.muse-glimmer-30b-nvfp4-w4a4.spark-single.v1: >-
  serve Inferact/Muse-Glimmer-30B-NVFP4-W4A4 --tensor-parallel-size 1 --pipeline-parallel-size 1
  --data-parallel-size 1 --port 8000 --max-model-len 32768
  --revision d35cb79050f419c457611b1cee5c5d15b176f285 --served-model-name muse-glimmer
  --gpu-memory-utilization 0.75 --max-num-seqs 1 --max-num-batched-tokens 4096 --enable-auto-tool-choice
  --tool-call-parser muse_glimmer --reasoning-parser muse_glimmer --generation-config auto

vllm.nemotron-3-nano-4b-fp8.linux-amd64-single.v1: >-
  serve nvidia/NVIDIA-Nemotron-3-Nano-4B-FP8 --tensor-parallel-size 1 --pipeline-parallel-size 1
  --data-parallel-size 1 --port 8000 --max-model-len 262144
  --revision 3fe6dab75665a93884214ad4b1b95cf02717d081
  --served-model-name nvidia/NVIDIA-Nemotron-3-Nano-4B-FP8 --gpu-memory-utilization 0.7
  --reasoning-parser nemotron_v3 --load-format fastsafetensors --enable-auto-tool-choice
  --tool-call-parser qwen3_coder

vllm.nemotron-3-nano-4b-fp8.linux-arm64-single.v1: >-
  serve nvidia/NVIDIA-Nemotron-3-Nano-4B-FP8 --tensor-parallel-size 1 --pipeline-parallel-size 1
  --data-parallel-size 1 --port 8000 --max-model-len 262144
  --revision 3fe6dab75665a93884214ad4b1b95cf02717d081
  --served-model-name nvidia/NVIDIA-Nemotron-3-Nano-4B-FP8 --gpu-memory-utilization 0.7
  --reasoning-parser nemotron_v3 --load-format fastsafetensors --enable-auto-tool-choice
  --tool-call-parser qwen3_coder

vllm.nemotron-3-nano-4b-fp8.optimized-arm64-single.v1: >-
  serve nvidia/NVIDIA-Nemotron-3-Nano-4B-FP8 --tensor-parallel-size 1 --pipeline-parallel-size 1
  --data-parallel-size 1 --port 8000 --max-model-len 262144
  --revision 3fe6dab75665a93884214ad4b1b95cf02717d081
  --served-model-name nvidia/NVIDIA-Nemotron-3-Nano-4B-FP8 --gpu-memory-utilization 0.7
  --reasoning-parser nemotron_v3 --load-format fastsafetensors --enable-auto-tool-choice
  --tool-call-parser qwen3_coder

vllm.nemotron-3-ultra-550b-a55b-nvfp4.station-arm64-single.v1: >-
  serve nvidia/NVIDIA-Nemotron-3-Ultra-550B-A55B-NVFP4 --tensor-parallel-size 1 --pipeline-parallel-size 1
  --data-parallel-size 1 --port 8000 --max-model-len 262144
  --revision 183968f87ae4cedce3039313cac1fd43d112c578 --served-model-name nvidia/nemotron-3-ultra-550b-a55b
  --cpu-offload-gb 150 --cpu-offload-params experts --kernel-config '{"enable_flashinfer_autotune":false}'
  --speculative-config '{"method":"nemotron_h_mtp","num_speculative_tokens":3}' --max-num-seqs 256
  --gpu-memory-utilization 0.9 --reasoning-parser nemotron_v3 --enable-auto-tool-choice
  --tool-call-parser qwen3_coder
  --default-chat-template-kwargs '{"enable_thinking":true,"force_nonempty_content":true}'

vllm.nemotron-3.5-lightning-30b-a3b-nvfp4.linux-amd64-single.v1: >-
  serve nvidia/NVIDIA-Nemotron-3.5-Lightning-30B-A3B-NVFP4 --tensor-parallel-size 1
  --pipeline-parallel-size 1 --data-parallel-size 1 --port 8000 --max-model-len 65536
  --revision 0dcd680e5585c791728c83342b311d0a0026dbeb
  --served-model-name nvidia-nemotron-3.5-lightning-30b-a3b-nvfp4 --max-num-seqs 1
  --gpu-memory-utilization 0.75 --max-num-batched-tokens 4096 --mamba-backend flashinfer
  --enable-auto-tool-choice --tool-call-parser qwen3_coder --reasoning-parser nemotron_v3

vllm.nemotron-3.5-lightning-30b-a3b-nvfp4.spark-single.v1: >-
  serve nvidia/NVIDIA-Nemotron-3.5-Lightning-30B-A3B-NVFP4 --tensor-parallel-size 1
  --pipeline-parallel-size 1 --data-parallel-size 1 --port 8000 --max-model-len 65536
  --revision 0dcd680e5585c791728c83342b311d0a0026dbeb
  --served-model-name nvidia-nemotron-3.5-lightning-30b-a3b-nvfp4 --max-num-seqs 1
  --gpu-memory-utilization 0.65 --kv-cache-dtype fp8 --moe-backend marlin --max-num-batched-tokens 4096
  --speculative-config '{"method":"mtp","num_speculative_tokens":1,"moe_backend":"flashinfer_cutlass"}'
  --mamba-backend flashinfer --mamba-ssm-cache-dtype float16 --enable-mamba-cache-stochastic-rounding
  --mamba-cache-philox-rounds 5 --enable-prefix-caching --mamba-cache-mode align
  --compilation-config '{"cudagraph_capture_sizes":[1,2,4,8,16,24,32,40,48,56,64,72,80,88,96,104,112,120,128,136,144,152,160,168,176,184,192,200,208,216,224,232,240,248,256,1024,2048,4096]}'
  --enable-auto-tool-choice --tool-call-parser step3p5 --reasoning-parser step3p5

vllm.qwen3-6-27b-fp8.linux-amd64-single.v1: >-
  serve Qwen/Qwen3.6-27B-FP8 --tensor-parallel-size 1 --pipeline-parallel-size 1 --data-parallel-size 1
  --port 8000 --max-model-len 262144 --revision e89b16ebf1988b3d6befa7de50abc2d76f26eb09
  --served-model-name Qwen/Qwen3.6-27B-FP8 --gpu-memory-utilization 0.7 --max-num-seqs 4
  --reasoning-parser qwen3 --enable-auto-tool-choice --tool-call-parser qwen3_coder
  --load-format fastsafetensors --enable-prefix-caching

vllm.qwen3-6-27b-fp8.linux-arm64-single.v1: >-
  serve Qwen/Qwen3.6-27B-FP8 --tensor-parallel-size 1 --pipeline-parallel-size 1 --data-parallel-size 1
  --port 8000 --max-model-len 262144 --revision e89b16ebf1988b3d6befa7de50abc2d76f26eb09
  --served-model-name Qwen/Qwen3.6-27B-FP8 --gpu-memory-utilization 0.7 --max-num-seqs 4
  --reasoning-parser qwen3 --enable-auto-tool-choice --tool-call-parser qwen3_coder
  --load-format fastsafetensors --enable-prefix-caching

vllm.qwen3-6-27b-fp8.optimized-arm64-single.v1: >-
  serve Qwen/Qwen3.6-27B-FP8 --tensor-parallel-size 1 --pipeline-parallel-size 1 --data-parallel-size 1
  --port 8000 --max-model-len 262144 --revision e89b16ebf1988b3d6befa7de50abc2d76f26eb09
  --served-model-name Qwen/Qwen3.6-27B-FP8 --gpu-memory-utilization 0.7 --max-num-seqs 4
  --reasoning-parser qwen3 --enable-auto-tool-choice --tool-call-parser qwen3_coder
  --load-format fastsafetensors --enable-prefix-caching

vllm.qwen3-6-35b-a3b-nvfp4.n1x-single.v1: >-
  serve nvidia/Qwen3.6-35B-A3B-NVFP4 --tensor-parallel-size 1 --pipeline-parallel-size 1
  --data-parallel-size 1 --port 8000 --max-model-len 32768
  --revision 491c2f1ea524c639598bf8fa787a93fed5a6fbce --served-model-name nvidia/Qwen3.6-35B-A3B-NVFP4
  --gpu-memory-utilization 0.6 --dtype auto --quantization modelopt --kv-cache-dtype fp8
  --attention-backend flashinfer --moe-backend marlin --max-num-seqs 1 --max-num-batched-tokens 4096
  --enable-chunked-prefill --async-scheduling --enable-prefix-caching --enable-auto-tool-choice
  --tool-call-parser qwen3_coder --reasoning-parser qwen3 --load-format fastsafetensors

vllm.qwen3-6-35b-a3b-nvfp4.spark-single-64gb.v1: >-
  serve nvidia/Qwen3.6-35B-A3B-NVFP4 --tensor-parallel-size 1 --pipeline-parallel-size 1
  --data-parallel-size 1 --port 8000 --max-model-len 32768
  --revision 491c2f1ea524c639598bf8fa787a93fed5a6fbce --served-model-name nvidia/Qwen3.6-35B-A3B-NVFP4
  --gpu-memory-utilization 0.5 --dtype auto --quantization modelopt --kv-cache-dtype fp8
  --attention-backend flashinfer --moe-backend marlin --max-num-seqs 1 --max-num-batched-tokens 4096
  --enable-chunked-prefill --async-scheduling --enable-prefix-caching --enable-auto-tool-choice
  --tool-call-parser qwen3_coder --reasoning-parser qwen3 --load-format safetensors
  --safetensors-load-strategy lazy

vllm.qwen3-6-35b-a3b-nvfp4.spark-single.v1: >-
  serve nvidia/Qwen3.6-35B-A3B-NVFP4 --tensor-parallel-size 1 --pipeline-parallel-size 1
  --data-parallel-size 1 --port 8000 --max-model-len 262144
  --revision 491c2f1ea524c639598bf8fa787a93fed5a6fbce --served-model-name nvidia/Qwen3.6-35B-A3B-NVFP4
  --gpu-memory-utilization 0.4 --dtype auto --quantization modelopt --kv-cache-dtype fp8
  --attention-backend flashinfer --moe-backend marlin --max-num-seqs 4 --max-num-batched-tokens 8192
  --enable-chunked-prefill --async-scheduling --enable-prefix-caching --enable-auto-tool-choice
  --tool-call-parser qwen3_coder --reasoning-parser qwen3 --load-format fastsafetensors
