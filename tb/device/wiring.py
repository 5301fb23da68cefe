"""Which ports of someone else's module have which role."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

CONTROL_INPUTS = ("enable", "clear", "load", "valid", "last", "out_ready")
CONTROL_OUTPUTS = ("ready", "out_valid")
OUTPUT_ROLES = ("out", *CONTROL_OUTPUTS)
ACTIVE_LOW = "~"


@dataclass(frozen=True)
class Wiring:
    ports: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The ports that have each role, lowest bits first. An active-low one starts with `~`."""
    clock: str | None = None
    resets: Mapping[str, int] = field(default_factory=dict)
    """Each reset, and the level at which it is active."""
    ties: Mapping[str, int] = field(default_factory=dict)

    def __contains__(self, role: str) -> bool:
        return bool(self.resets) if role == "reset" else role in self.ports

    def names(self, role: str) -> list[str]:
        return [name.removeprefix(ACTIVE_LOW) for name in self.ports.get(role, ())]

    def name(self, role: str) -> str:
        """The role's ports, for a message."""
        names = list(self.resets) if role == "reset" else self.names(role)
        return f"{names[0]}..{names[-1]}" if len(names) > 2 else ", ".join(names)

    @property
    def weights_share_port(self) -> bool:
        """Whether weights are loaded through the port that later takes `x`."""
        return "load" in self and "x" in self and self.names("x") == self.names("w")

    @property
    def input_roles(self) -> list[str]:
        skipped = (*OUTPUT_ROLES, *["w"] * self.weights_share_port)
        return [role for role in self.ports if role not in skipped]

    @property
    def inputs(self) -> list[str]:
        named = [name for role in self.input_roles for name in self.names(role)]
        return [*named, *self.resets, *self.ties, *([self.clock] if self.clock else [])]

    @property
    def outputs(self) -> list[str]:
        return [name for role in OUTPUT_ROLES for name in self.names(role)]
