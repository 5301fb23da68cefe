"""The figures of a routine's layers, over all the times that it runs for one group."""

from collections.abc import Iterable

from .replay import Replay, Tally
from .results import NOT_RUN, Layer
from .routine import PlanStep


class Ledger:
    def __init__(self) -> None:
        self._layers: dict[int, Layer] = {}
        self._tallies: dict[Replay, list[Tally]] = {}
        """Those after a replay's first. They become layers only once, which keeps loops quick."""

    def add(self, layers: Iterable[Layer]) -> None:
        for layer in layers:
            if (earlier := self._layers.setdefault(layer.index, layer)) is not layer:
                earlier.include(layer)

    def add_tally(self, replay: Replay, tally: Tally) -> None:
        if replay in self._tallies:
            self._tallies[replay].append(tally)
        else:
            self._tallies[replay] = []
            self.add(replay.layers([tally]))

    def close(self, steps: Iterable[PlanStep]) -> list[Layer]:
        """A row for each of the steps, whether it ran or not."""
        for replay, tallies in self._tallies.items():
            if tallies:
                self.add(replay.layers(tallies))
        ran = self._layers
        return [ran.get(step.node.index) or Layer(*step.heading, on=NOT_RUN) for step in steps]
