"""A text file of numbers, in any of three forms: a table, a printed array or a memory."""

import csv
import re
from pathlib import Path

from ....model import InputError
from ....model.files import refuse_lfs_pointer
from . import memory_files, printed_arrays
from .cells import Table, TextFormat, refusal
from .foreign import refuse_foreign
from .numbers import plain_minus
from .text_tables import REMARK, parse_table

MAX_TEXT_BYTES = 1 << 28

_INVISIBLE = {0xA0: " ", 0x202F: " "} | dict.fromkeys((0x1A, 0x200B, 0xFEFF))
# A spreadsheet's errors, such as #N/A and ####, are cells and not comments.
_COMMENT = r"(?:#(?![A-Z/0]++[!?]|N/A|#++ *+(?:[,;\t]|$))|//).*"
_SIMULATOR_LINE = r"(?:VCD|FST|LXT2?) (?:info|warning):.*|(?=.*\$(?:finish|stop)\b).*"
_REMARK_LINE = re.compile(rf"(?m)^[ \t]*+(?:{_COMMENT}|{_SIMULATOR_LINE}|```.*)")
_LAST_COMMENT_ABOVE = re.compile(r"(?>\s*+#(.*))++")


def read_text(path: Path, format: TextFormat) -> Table:
    refuse_lfs_pointer(path)
    with path.open("rb") as file:
        refuse_foreign(path, file.read(4096))
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is over the limit of 256 MiB for text; save it as .npy")
    # Python's csv module on Windows ends each line with a carriage return too many.
    text = path.read_bytes().replace(b"\r\r\n", b"\n").decode("utf-8-sig", "replace")
    text = plain_minus(text.replace("\r\n", "\n").replace("\r", "\n").translate(_INVISIBLE))
    try:
        if path.suffix.lower() in memory_files.SUFFIXES and format.radix != "10":
            return memory_files.parse_memory(text, format)
        return _parse(text, format)
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


def _parse(text: str, format: TextFormat) -> Table:
    if address := re.search(r"(?m)^(?:// 0x[0-9a-fA-F]++|@[0-9a-fA-F]++)\s", text):
        if format.radix == "16":
            return memory_files.parse_memory(text, format)
        if not format.radix:
            cause = "this is a memory's address; add --radix 16 if $writememh wrote the file"
            raise refusal(text, address.start(), cause)
    comment = _LAST_COMMENT_ABOVE.match(text)
    if re.search(r"[#/$:`]", text):
        text = re.sub(rf"(?m)(?<=[ \t]){_COMMENT}", "", _REMARK_LINE.sub(REMARK, text))
    if start := printed_arrays.START.match(text):
        return printed_arrays.parse_printed(text, start, format)
    table = parse_table(text, format)
    names = re.findall(r"[^\s,;]++", comment[1]) if comment and not table.heading else []
    return table._replace(heading=names) if len(names) == table.values.shape[1] else table
