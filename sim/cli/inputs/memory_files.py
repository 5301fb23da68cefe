"""Files of hexadecimal words, as Verilog's `$readmemh` reads them."""

import re
from dataclasses import replace

from ....model import InputError
from .cells import HEX_WORD, Table, TextFormat, convert, not_a_number, refusal

SUFFIXES = (".hex", ".mem", ".memh", ".vmem")
_COMMENT = re.compile(r"//.*|/\*[\s\S]*?(?:\*/|\Z)")
_WORDS = re.compile(rf"(?>\s*+@?{HEX_WORD}(?!\S))*+\s*+")


def parse_memory(text: str, format: TextFormat) -> Table:
    """The words in the order of their addresses. Lines of one length are the rows of a table."""
    text = _COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), text).replace("_", "")
    valid = _WORDS.match(text)
    if valid and valid.end() < len(text):
        word = text[valid.end() :][:80].split()[0]
        cause = not_a_number(word) + "; if the file is decimal, add --radix 10" * (word[0] == "-")
        raise refusal(text, valid.end(), cause)
    words = _by_address(text) if "@" in text else text
    if not (first := re.search(r"\S.*", words)):
        raise InputError("there are no numbers in it")
    columns = _count(first[0])
    is_table = re.fullmatch(rf"(?>\s*+(?>\S++[^\S\n]*+){{{columns}}}+(?:\n|\Z))*+\s*+", words)
    return convert(words, columns if is_table else 1, replace(format, radix="16"))


def _by_address(text: str) -> str:
    parts = re.split(r"@(\S+)", text)
    runs = sorted(zip([0, *(int(a, 16) for a in parts[1::2])], parts[::2], strict=True))
    filled = 0
    for address, words in runs:
        if words.strip() and address != filled:
            cause = "is written twice" if address < filled else "has no value"
            raise InputError(f"address {min(address, filled):#x} {cause}")
        filled += _count(words)
    return "\n".join(words for _, words in runs)


def _count(words: str) -> int:
    return sum(1 for _ in re.finditer(r"\S+", words))
