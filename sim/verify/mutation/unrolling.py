"""Following one beat down a pipeline, as a circuit with no registers.

A model checker is lost among thousands of registers, but a SAT solver can follow one value through
all the arithmetic. Each step here only allows more behaviour, so what it proves holds of the miter.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import count, product

from .miter import Miter
from .netlist import Cell, Net


def cases(miter: Miter, modes: Collection[Net]) -> Iterator[Miter]:
    """Circuits with no registers. If none of their outputs can be 1, then nor can the miter's.

    One is of a clock with no beat at the edge, and the others of a beat with each value of the
    inputs `modes`. Their constants make the idle paths and the unused arithmetic drop out.
    """
    circuit, nets = _unrolled(miter)
    selects = Counter(
        nets[net, 0]
        for cell in miter.cells
        for net in cell.inputs.get("S", ())
        if (net, 0) in nets and _holds_a_register(miter, cell)
    )
    if not selects:
        yield circuit
        return
    valid = circuit.source(selects.most_common(1)[0][0])
    yield circuit.given({valid: "0"})
    moving = _implied(circuit, valid)
    read = [copy for (net, _), copy in nets.items() if net in modes][: len(modes)]
    for values in product("01", repeat=len(read)):
        yield circuit.given(moving | dict(zip(read, values, strict=True)))


def _holds_a_register(miter: Miter, mux: Cell) -> bool:
    return any(net in miter.driver and miter.driver[net].is_register for net in mux.inputs["A"])


def _unrolled(miter: Miter) -> tuple[Miter, dict[tuple[Net, int], Net]]:
    """The miter's output on any one clock, and the copy of each net for so many clocks before.

    A register is followed back once. What it held on earlier clocks is a free input.
    """
    new = count(2)
    copies = defaultdict[tuple[Net, int], Net](lambda: next(new))

    def copy(net: Net, ago: int) -> Net:
        return net if isinstance(net, str) else copies[net, ago]

    cells, followed = [], set[Net]()
    nets = [miter.differs]
    for ago in count():
        if not nets:
            break
        earlier, done = list[Net](), set[Net]()
        has_begun = next(new)  # on the first clock of all, a register is 0 whatever its input
        for net in nets:  # grows as cells are found
            cell = miter.driver.get(net)
            if cell is None or net in done or net in followed:
                continue
            if cell.is_register:
                [loaded] = cell.inputs["D"]
                held = Cell.gate("$_AND_", copy(net, ago), A=copy(loaded, ago + 1), B=has_begun)
                cells.append(held)
                followed.add(net)
                earlier.append(loaded)
            else:
                now = {n: copy(n, ago) for n in cell.reads + cell.drives}
                cells.append(cell.rewired(now, now))
                done.update(cell.drives)
                nets += cell.reads
        nets = earlier
    return Miter(cells, copies[miter.differs, 0]), dict(copies)


def _implied(circuit: Miter, high: Net) -> dict[Net, Net]:
    """Values that nets must have if the net `high` is 1, such as every valid bit before it."""
    known: dict[Net, Net] = {"0": "0", "1": "1"}
    found: list[tuple[Net, Net]] = [(high, "1")]
    for net, value in found:  # grows as values are found
        if net in known:
            continue
        known[net] = value
        if not (cell := circuit.driver.get(net)):
            continue
        other = "0" if value == "1" else "1"
        pins = {port: circuit.source(nets[0]) for port, nets in cell.inputs.items()}
        if cell.type == "$_AND_" and value == "1":
            found += [(pins["A"], "1"), (pins["B"], "1")]
        elif cell.type == "$_MUX_":
            for select, chosen, rejected in (("0", "A", "B"), ("1", "B", "A")):
                if known.get(pins["S"]) == select or known.get(pins[rejected]) == other:
                    found += [(pins["S"], select), (pins[chosen], value)]
    return known
