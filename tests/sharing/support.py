"""What the tests of sharing have in common."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import urllib3

from tests import assets
from tests.containers.support import LabUser

STARTER = ("install", "--preset", "ollama.starter", "--yes")
_SDKS = {
    "openai": """
import openai
request = dict(model=os.environ["OPENAI_MODEL"], messages=hello, max_tokens=8, temperature=0, stream=True)
pieces = [chunk.choices[0].delta.content for chunk in openai.OpenAI().chat.completions.create(**request)]
""",
    "claude-code": """
import anthropic
request = dict(model=os.environ["ANTHROPIC_MODEL"], messages=hello, max_tokens=8)
with anthropic.Anthropic().messages.stream(**request, extra_body={"temperature": 0}) as stream:
    pieces = list(stream.text_stream)
""",
}
SDKS = tuple(_SDKS)


def sdk(client):
    """A command that streams with the client's official SDK, and fails unless several pieces come."""
    hello = [{"role": "user", "content": "Count from one to ten."}]
    script = (
        f"import os\nhello = {hello}\n{_SDKS[client]}\nassert len(list(filter(None, pieces))) > 1, pieces"
    )
    return [sys.executable, "-c", script]


def after(settings, command):
    """`command` in a shell that has been given what `connect` printed."""
    return ["/bin/sh", "-ec", f'{settings}\nexec "$@"', "sh", *command]


def port_of(deployment):
    return urlsplit(deployment["endpoint"]["url"]).port


def key_of(deployment):
    return Path(deployment["endpoint"]["keyFile"]).read_text()


def answer(deployment, key, path="/v1/models"):
    url = deployment["endpoint"]["url"].removesuffix("/v1") + path
    with urllib3.PoolManager(retries=False) as http:
        return http.request("GET", url, headers={"x-api-key": key} if key else {}).status


def running(user, word):
    return [process for process in user.processes() if word in process.cmdline()]


def certificate(folder, name, names, issuer=None):
    """The files of a certificate and its key, readable by a lab's user; self-signed without an issuer."""
    files = folder / f"{name}.crt", folder / f"{name}.key"
    command = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-subj", f"/CN={name}", "-addext", f"subjectAltName={names}"]
    command += ["-CA", issuer[0], "-CAkey", issuer[1]] if issuer else []
    subprocess.run([*command, "-out", files[0], "-keyout", files[1]], check=True, capture_output=True)
    files[1].chmod(0o644)
    return files


def tls(files):
    return "--tls-certificate", files[0], "--tls-key", files[1]


def lab_starter(lab, name):
    """The user of a new lab host that has Ollama, and the starter model on its hub."""
    host = lab.host(name, docker=False)
    lab.hub.add_repo(assets.STARTER_REPO, assets.STARTER_REVISION, assets.starter_model())
    host.run(["ln", "-s", assets.ollama().resolve(), "/usr/local/bin/ollama"], user="root")
    return LabUser(host)


def notices(result):
    return json.dumps(result.events[0]["notices"], ensure_ascii=False)
