"""All that the proofs assume: that each field of a valid beat is within its documented range."""

from collections.abc import Iterator

import numpy as np

from ....model.formats import CODE_BITS, MAX_SHIFT, Format, QuantizeMethod
from ....rtl.ports import ENCODINGS, Build, Stream, encoding, ports_of
from ..regression.streams.target import StreamTarget
from .mutants import SELECT, SELECT_BITS

_FLOAT32 = np.finfo(np.float32)


def legal_wrapper(target: StreamTarget) -> str:
    """Verilog around the mutants that passes every legal beat, and makes the others legal."""
    ports = ports_of(target.top, target.build)
    widths, stream = ports.widths | {SELECT: SELECT_BITS}, ports.inputs[-1]
    given, fields = f"{stream.name}_tdata", list(stream.located_fields())
    declared = (
        f"{'out' if n in ports.outputs else 'in'}put [{widths[n] - 1}:0] {n}" for n in widths
    )
    wires = (f".{name}({'beat' if name == given else name})" for name in widths)
    lines = [
        f"module legal({', '.join(declared)});",
        f"reg [{widths[given] - 1}:0] beat;",
        f"reg signed [{target.build.code_bits}:0] qmin, qmax;",
        *(f"reg {'signed' * f.signed} [{f.bits - 1}:0] {_local(name)};" for name, f, _ in fields),
        f"always @* begin beat = {given};",
        *(f"{_local(name)} = beat[{bits[-1]}:{bits[0]}];" for name, _, bits in fields),
        *_rules(stream, target.build),
        f"if ({stream.name}_tvalid) begin",
        *(f"beat[{bits[-1]}:{bits[0]}] = {_local(name)};" for name, _, bits in fields),
        "end end",
        f"mutated mutated({', '.join(wires)});",
        "endmodule",
    ]
    return "\n".join(lines)


def _local(field: str) -> str:
    return "is_signed" if field == "signed" else field


def _rules(stream: Stream, build: Build) -> Iterator[str]:
    """Statements that bring each field into its range."""
    fields = {name: field for name, field, _ in stream.located_fields()}
    if "rows" in fields:
        yield _within("rows", 1, build.rows)
        yield _within("cols", 1, build.cols)

    yield "qmin = 0; qmax = 0;"
    yield "if (!raw) begin" if "raw" in fields else "begin"  # a raw tile may have any of these
    for name in ("method", "rounding"):
        modes = fields[name].modes
        assert modes
        yield _within(name, 0, max(ENCODINGS[modes].values()))
    yield _within("bits", CODE_BITS[0], build.code_bits)
    for bits in range(CODE_BITS[0], build.code_bits + 1):
        for signed in (False, True):
            format = Format(bits, signed)
            yield f"if (bits == {bits} && is_signed == {signed:d})"
            yield f"begin qmin = {format.qmin}; qmax = {format.qmax}; end"
    yield _within("zero_point", "qmin", "qmax")
    if "activation_min" in fields:
        yield _within("activation_min", "qmin", "qmax")
        yield _within("activation_max", "activation_min", "qmax")
        for column in range(build.cols):
            yield f"if (cols > {column}) {_within(f'shift_{column}', 0, MAX_SHIFT)}"
    yield "end"

    if "factor_0" in fields:
        scales = np.array([_FLOAT32.tiny, _FLOAT32.max])
        yield f"if (method == {encoding(QuantizeMethod.DIVIDE)})"
        yield f"begin {_within('factor_0', *scales.view(np.int32))} end else"
        with np.errstate(under="ignore"):
            yield _within("factor_0", *(1 / scales[::-1]).view(np.int32))


def _within(field: str, least: object, most: object) -> str:
    return f"if ({field} < {least} || {field} > {most}) {field} = {most};"
