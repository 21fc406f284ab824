"""What the operator asked for, and how a new request combines with a deployment's saved one."""

from typing import Literal

from msgspec.structs import asdict, replace

from nemoclaw.records import Record

ChoiceKind = Literal["preset", "backend", "model", "recipe", "alias"]
OFF = "off"  # as an address or a certificate, drops the saved one


class Choice(Record, frozen=True):
    """One statement that narrows the presets, with the flag or variable that made it."""

    kind: ChoiceKind
    value: str
    source: str

    def __str__(self) -> str:
        return self.source if self.kind == "alias" else f"{self.source} ({self.value})"


class Intent(Record, frozen=True):
    choices: tuple[Choice, ...] = ()
    extra_arguments: tuple[str, ...] = ()
    agent: str | None = None
    context: int | None = None
    gpu: str | None = None
    peers: tuple[str, ...] = ()
    port: int | None = None
    backend_ports: dict[str, int] = {}
    listen: str | None = None
    tls_certificate: str | None = None
    tls_key: str | None = None
    engine_path: str | None = None

    @property
    def explicit(self) -> bool:
        """Whether more than the backend was chosen."""
        return any(choice.kind != "backend" for choice in self.choices)

    @property
    def express(self) -> bool:
        return ("alias", "express") in self._choices()

    def port_for(self, backend: str) -> int | None:
        return self.port or self.backend_ports.get(backend)

    def over(self, saved: "Intent") -> "Intent":
        """Options left out keep their saved values; a new choice replaces all the saved choices."""
        given = {name: value for name, value in asdict(self).items() if value}
        if self._choices() <= saved._choices():
            given.pop("choices", None)
        else:
            saved = replace(saved, extra_arguments=())
        if self.backend_ports:
            saved = replace(saved, port=None)
        if self.listen == OFF:
            given |= {"listen": None, "tls_certificate": self.tls_certificate, "tls_key": self.tls_key}
        if self.tls_certificate == OFF:
            given |= {"tls_certificate": None, "tls_key": None}
        return replace(saved, **given)

    def selects_like(self, other: "Intent") -> bool:
        def selectors(intent: Intent) -> object:
            return intent._choices(), intent.agent, intent.context, intent.gpu, intent.peers

        return selectors(self) == selectors(other)

    def _choices(self) -> set[tuple[str, str]]:
        return {(choice.kind, choice.value.casefold()) for choice in self.choices}
