"""A network checked from end to end, with every operator prepared to run."""

from dataclasses import replace
from itertools import accumulate
from os import PathLike

from ..errors import InputError
from ..formats import Overflow
from ..profiles import PROFILES, Profile, accumulator_overflow, get_profile
from .formats import as_network
from .graph import Body, Network, Node, ProfileError, blaming
from .operators import RuntimeStep
from .ops.elementwise import Quantize
from .routine import PlanStep, Routine
from .samples import InferenceGroup
from .settings import Settings

_MOST_ROUTINES, _MOST_BYTES = 128, 1 << 28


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
                    self._bodies = {keep_tensors: self._whole(self.settings)}
                break
            except ProfileError as refusal:
                refusals.append(refusal)
        else:
            raise refusals[-1]
        self.nodes = list(self._bodies[keep_tensors].rows())
        """With those inside branches and loops, in the order of the report."""
        self.passed_over = str(refusals[0]) if refusals else None
        """Why the format's first profile was not taken, if none was asked for."""
        self.group_sizes: dict[object, tuple[int, int]] = {}
        """What earlier runs worked out, by the inputs' shapes."""
        self._coded_inputs = [t for t in network.inputs if not t.type.startswith("float")]
        self._routines: dict[tuple[object, ...], Routine] = {}

    def __getstate__(self) -> dict[str, object]:
        """A copy records anew, since replays hold the addresses of arrays."""
        return vars(self) | {"_routines": {}}

    @property
    def runtime_nodes(self) -> list[tuple[Node, RuntimeStep]]:
        return [(n, n.operator) for n in self.nodes if isinstance(n.operator, RuntimeStep)]

    @property
    def stateful(self) -> bool:
        """Whether each inference depends on those before it."""
        return any(step.stateful for _, step in self.runtime_nodes)

    def routine(self, keep_tensors: bool, find_acc_bits: bool, group: InferenceGroup) -> Routine:
        """One for each kind of run and each size of input, since they record different things."""
        key = keep_tensors, find_acc_bits, *[x.shape for x in group.values.values()]
        if routine := self._routines.get(key):
            return routine
        wanted = self.settings.keep_tensors if self.network.static else keep_tensors
        if wanted not in self._bodies:
            with blaming(self.network.name):
                self._bodies[wanted] = self._whole(replace(self.settings, keep_tensors=wanted))
        routine, earlier = Routine(self._bodies[wanted], keep_tensors), _newest(self._routines)
        if alike := [each for kind, each in earlier.items() if kind[:2] == key[:2]]:
            routine.learn_loops_from(alike[-1])
        self._routines = earlier | {key: routine}
        return routine

    def quantizers(self, group: InferenceGroup) -> list[PlanStep]:
        """An input of codes that was given as reals gets one of its own, as layer -1."""
        modes = self.settings.profile, self.settings.overflow
        return [
            PlanStep(Node(-1, "QUANTIZE", Quantize(t.quantization(), *modes), (t,), (t,)))
            for t in self._coded_inputs
            if group.values[t.index].dtype.kind == "f"
        ]

    def _whole(self, settings: Settings) -> Body:
        return Body(self.network.nodes(settings), self.network.inputs, self.network.outputs)


def _newest[Key](routines: dict[Key, Routine]) -> dict[Key, Routine]:
    """As many as a plan may keep, from the oldest on. The last stays, whatever its size."""
    newest = list(routines.items())[::-1][:_MOST_ROUTINES]
    totals = accumulate(routine.bytes for _, routine in newest)
    fitting = sum(total <= _MOST_BYTES for total in totals)
    return dict(newest[: max(1, fitting)][::-1])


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
