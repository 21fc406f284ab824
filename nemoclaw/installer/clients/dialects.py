"""One function for each client, saying where the endpoint is in that client's own words."""

import json

from nemoclaw.installer.clients.settings import ConfigFile, Settings, Target

PROVIDER = "nemoclaw"
KEY_VARIABLE = "NEMOCLAW_API_KEY"

_OPENAI_EXAMPLE = """\
import os, openai
hello = [{"role": "user", "content": "Hello"}]
reply = openai.chat.completions.create(model=os.environ["OPENAI_MODEL"], messages=hello, max_tokens=256)
print(reply.choices[0].message.content)"""


def openai(target: Target) -> Settings:
    return Settings(
        command=("python3", "-c", _OPENAI_EXAMPLE),
        key_variables=("OPENAI_API_KEY",),
        variables={"OPENAI_BASE_URL": target.base_url, "OPENAI_MODEL": target.model},
    )


def openclaw(target: Target) -> Settings:
    native = target.native_api == "ollama"  # OpenClaw's tool calls break on Ollama's /v1.
    model = {
        "id": target.model,
        "name": target.model,
        "contextWindow": target.context_tokens,
        "maxTokens": target.output_tokens,
    }
    provider = {
        "baseUrl": target.origin if native else target.base_url,
        "apiKey": f"${{{KEY_VARIABLE}}}",
        "api": "ollama" if native else "openai-completions",
        "models": [model],
    }
    config = {
        "models": {"providers": {PROVIDER: provider}},
        "agents": {"defaults": {"model": {"primary": f"{PROVIDER}/{target.model}"}}},
    }
    return Settings(
        command=("openclaw", "gateway"),
        key_variables=(KEY_VARIABLE,),
        file=_json_file("~/.openclaw/openclaw.json", config),
        notes=("If that file exists, merge these keys into it.",),
    )


def codex(target: Target) -> Settings:
    # Without control characters, which a Target refuses, a JSON string is a TOML string.
    profile = f"""\
model = {json.dumps(target.model, ensure_ascii=False)}
model_provider = "{PROVIDER}"
model_context_window = {target.context_tokens}

[model_providers.{PROVIDER}]
name = "{PROVIDER}"
base_url = {json.dumps(target.base_url, ensure_ascii=False)}
env_key = "{KEY_VARIABLE}"
wire_api = "responses"
"""
    return Settings(
        command=("codex", "--profile", PROVIDER),
        key_variables=(KEY_VARIABLE,),
        file=ConfigFile(f"~/.codex/{PROVIDER}.config.toml", "toml", profile),
    )


def claude_code(target: Target) -> Settings:
    return Settings(
        command=("claude",),
        key_variables=("ANTHROPIC_AUTH_TOKEN",),  # Sent as Bearer, the only form that vLLM takes.
        variables={
            "ANTHROPIC_BASE_URL": target.origin,
            "ANTHROPIC_API_KEY": "",
            "ANTHROPIC_MODEL": target.model,
            **{f"ANTHROPIC_DEFAULT_{tier}_MODEL": target.model for tier in ("OPUS", "SONNET", "HAIKU")},
            "CLAUDE_CODE_MAX_CONTEXT_TOKENS": str(target.context_tokens),
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(target.output_tokens),
        },
    )


def opencode(target: Target) -> Settings:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": target.base_url, "apiKey": f"{{env:{KEY_VARIABLE}}}"},
        "models": {
            target.model: {"limit": {"context": target.context_tokens, "output": target.output_tokens}}
        },
    }
    config = {"model": f"{PROVIDER}/{target.model}", "provider": {PROVIDER: provider}}
    return Settings(
        command=("opencode",),
        key_variables=(KEY_VARIABLE,),
        file=_json_file("opencode.json", config),
        notes=(
            "If that file exists, merge these keys into it.",
            "This is the form for OpenCode 1. In OpenCode 2, provider is providers, options is settings, "
            'and npm is "package": "@opencode/ai/providers/openai-compatible".',
        ),
    )


def continue_(target: Target) -> Settings:
    import yaml

    model = {
        "name": target.model,
        "provider": "openai",
        "model": target.model,
        "apiBase": target.base_url,
        "apiKey": f"${{{{ secrets.{KEY_VARIABLE} }}}}",
        "capabilities": ["tool_use"] if target.tool_calls else [],
        "defaultCompletionOptions": {
            "contextLength": target.context_tokens,
            "maxTokens": target.output_tokens,
        },
    }
    config = {"name": PROVIDER, "version": "1.0.0", "schema": "v1", "models": [model]}
    text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
    return Settings(
        command=("cn",),
        key_variables=(KEY_VARIABLE,),
        file=ConfigFile("~/.continue/config.yaml", "yaml", text),
        notes=(
            "If that file exists, add the entry to its models.",
            f"The editor extensions read {KEY_VARIABLE} from ~/.continue/.env, not from the shell.",
        ),
    )


def aider(target: Target) -> Settings:
    # Also for Ollama: Aider's ollama_chat/ sizes the context for each request, which reloads the model.
    model = f"openai/{target.model}"
    metadata = {
        "litellm_provider": "openai",
        "mode": "chat",
        "max_input_tokens": target.context_tokens,
        "max_output_tokens": target.output_tokens,
        "input_cost_per_token": 0,
        "output_cost_per_token": 0,
    }
    return Settings(
        command=("aider", "--model", model),
        key_variables=("OPENAI_API_KEY",),
        variables={"OPENAI_API_BASE": target.base_url, "AIDER_MODEL": model},
        file=_json_file(".aider.model.metadata.json", {model: metadata}),
    )


def _json_file(path: str, content: object) -> ConfigFile:
    return ConfigFile(path, "json", json.dumps(content, indent=2, ensure_ascii=False) + "\n")
