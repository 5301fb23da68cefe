"""A network checked from end to end, with every operator prepared to run."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

from ..errors import InputError
from ..formats import Overflow
from ..profiles import PROFILES, Profile, accumulator_overflow, get_profile
from .formats import as_network
from .graph import Network, Node, ProfileError, Tensor, blaming
from .operators import RuntimeStep, Shortcut
from .ops.elementwise import Quantize
from .samples import Group
from .settings import Settings
from .workloads import Work

_NO_TENSOR = Tensor(-1, "", "")


@dataclass(eq=False, slots=True)
class Precedent:
    """What a node's last operands showed, which holds for all of their shapes."""

    case: object
    """Their shapes, and what else the rest depends on."""
    macs: int
    work: Work
    shortcut: Shortcut | None = None
    repeated: bool = False
    """Only a case that comes twice running is worth looking for a shortcut."""


class PlanStep:
    """A node, with all that a run asks of it at hand. Tensors go by their indices."""

    def __init__(self, node: Node, spent: Iterable[int] = ()) -> None:
        self.node, first = node, node.outputs[0] if node.outputs else _NO_TENSOR
        self.operator: Any = node.operator
        self.runtime = node.operator if isinstance(node.operator, RuntimeStep) else None
        self.heading = node.index, node.kind, first.index, first.name, ()
        """The first fields of its `Layer`."""
        self.reads = [tensor.index for tensor in node.inputs]
        self.writes = list(enumerate(tensor.index for tensor in node.outputs))
        self.spent = tuple(set(spent))
        """The tensors that nothing reads after it."""
        self.precedent: Precedent | None = None


class Plan:
    """Make one to run a network many times. It refuses all that it can tell would not run."""

    def __init__(
        self,
        network: Network | str | PathLike[str] | bytes,
        *,
        profile: Profile | str | None = None,
        acc_bits: int = 32,
        acc_overflow: Overflow | str | None = None,
        overflow: Overflow | str = "saturate",
        keep_tensors: bool = False,
    ) -> None:
        """With no `profile`, it takes the format's first whose runtime runs the network.

        `keep_tensors` says what runs will ask for, which saves preparing some networks twice.
        """
        self.network = network = as_network(network)
        refusals = []
        for choice in _profiles(network, profile):
            mode = accumulator_overflow(choice, acc_bits, acc_overflow)
            self.settings = Settings(choice, int(acc_bits), mode, Overflow(overflow), keep_tensors)
            try:
                with blaming(network.name):
                    self.nodes = network.nodes(self.settings)
                break
            except ProfileError as refusal:
                refusals.append(refusal)
        else:
            raise refusals[-1]
        self.passed_over = str(refusals[0]) if refusals else None
        """Why the format's first profile was not taken, if none was asked for."""
        self.group_sizes: dict[object, tuple[int, int]] = {}
        """What earlier runs worked out, by the inputs' shapes."""
        written = {t.index for node in self.nodes for t in node.outputs}
        written |= {t.index for t in network.inputs}
        read = (*(t for node in self.nodes for t in node.inputs), *network.outputs)
        self.constants = [t for t in dict.fromkeys(read) if t.index not in written]
        """Those that are an operand or an output."""
        self._steps: dict[bool, list[PlanStep]] = {}

    @property
    def runtime_nodes(self) -> list[tuple[Node, RuntimeStep]]:
        return [(n, n.operator) for n in self.nodes if isinstance(n.operator, RuntimeStep)]

    @property
    def stateful(self) -> bool:
        """Whether each inference depends on those before it."""
        return any(step.stateful for _, step in self.runtime_nodes)

    def steps(self, group: Group, keep_tensors: bool) -> list[PlanStep]:
        """An input of codes that was given as reals gets a quantizer of its own, as layer -1."""
        network, settings = self.network, self.settings
        if keep_tensors not in self._steps:
            nodes = self.nodes
            if keep_tensors != settings.keep_tensors and not network.static:
                with blaming(network.name):
                    nodes = network.nodes(replace(settings, keep_tensors=keep_tensors))
            self._steps[keep_tensors] = _steps(nodes, network)
        modes = settings.profile, settings.overflow
        return [
            PlanStep(Node(-1, "QUANTIZE", Quantize(t.quantization(), *modes), (t,), (t,)))
            for t in network.inputs
            if group.values[t.index].dtype.kind == "f" and not t.type.startswith("float")
        ] + self._steps[keep_tensors]


def _steps(nodes: list[Node], network: Network) -> list[PlanStep]:
    last_reader = {t.index: node for node in nodes for t in node.inputs}
    for tensor in network.outputs:
        last_reader.pop(tensor.index, None)
    return [
        PlanStep(node, (t.index for t in node.inputs if last_reader.get(t.index) is node))
        for node in nodes
    ]


def _profiles(network: Network, asked: Profile | str | None) -> list[Profile]:
    usable = [PROFILES[name] for name in network.profiles]
    if asked is None:
        return usable[: network.defaults]
    if (profile := get_profile(asked)) not in usable:
        raise InputError(
            f"profile {profile.name} cannot run a network of this format, since not all of its "
            f"operators are modelled: choose {' or '.join(network.profiles)}"
        )
    return [profile]
