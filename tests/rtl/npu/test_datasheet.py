"""The tables in docs/npu.md are those of the declarations."""

import pytest

from qmac.rtl.npu.commands import COMMAND, OPCODES, PARAMETERS, offsets
from qmac.rtl.npu.registers import CAUSES, REGISTERS
from tests.shared import ROOT


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def register_rows():
    for register in REGISTERS.values():
        name, access = f"`{register.name}`", register.access
        yield f"0x{register.offset:02X}", name, access, "", register.meaning
        for field in register.fields:
            high = f"{field.low + field.width - 1}:" * (field.width > 1)
            yield "", "", "", f"{high}{field.low} `{field.name}`", field.meaning


def struct_table(members):
    def row(member):
        least = f"; at least {member.least}" * bool(member.least)
        kind = f"{'int' if member.signed else 'uint'}{8 * member.size}"
        return (
            offsets(members)[member.name],
            f"`{member.name}`",
            kind,
            member.bits,
            member.meaning + least,
        )

    return table(["Byte", "Member", "Type", "Bits read", "Meaning"], map(row, members))


def enum_table(what, meanings):
    return table(
        [what, "Name", "Meaning"], ((int(k), f"`{k.name}`", v) for k, v in meanings.items())
    )


TABLES = {
    "registers": table(["Offset", "Register", "Access", "Bits", "Meaning"], register_rows()),
    "causes": enum_table("Cause", CAUSES),
    "opcodes": enum_table("Opcode", OPCODES),
    "members": struct_table(COMMAND),
    "parameters": struct_table(PARAMETERS),
}


@pytest.mark.parametrize("name", TABLES)
def test_the_table_is_current(name):
    assert f"\n{TABLES[name]}\n" in (ROOT / "docs/npu.md").read_text("utf-8"), TABLES[name]
