"""Files that qmac does not read as tensors, refused by name and with the way to convert them."""

import re
from pathlib import Path

from ....model import InputError

_SPREADSHEET = "a spreadsheet; save the sheet as CSV in UTF-8"
_C_ARRAY = "a C array; keep only the numbers between its braces, or save them as .npy"
_BY_SUFFIX = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers"), _SPREADSHEET),
    **dict.fromkeys((".pt", ".pth"), "a PyTorch file; save the tensor with np.save"),
    ".mat": "a MATLAB file; save the matrix with writematrix",
}
_BY_CONTENT = {
    rb"\A(\xff\xfe|\xfe\xff|([^\0]\0){4}|(\0[^\0]){4})": "UTF-16, not UTF-8; save it in UTF-8",
    rb"\A(\xd0\xcf\x11\xe0|PK\x03\x04.*(\[Content_Types\]|xl/|opendocument))": _SPREADSHEET,
    rb"\A\x93NUMPY": "a NumPy file; its name must end in .npy",
    rb"\APK\x03\x04": "a zip archive; if NumPy wrote it, its name must end in .npz",
    rb"\A:[0-9A-Fa-f]{10,}\s": "Intel HEX; write one word to a line, as $writememh does",
    rb"\0": "not UTF-8 text; save it as CSV in UTF-8, or as .npy",
    rb"\]\s*+(\w++\s*+)?=\s*+\{|\A\s*+\{\s*+[-{\d]": _C_ARRAY,
}


def refuse_foreign(path: Path, start: bytes) -> None:
    """`start` is the first few kilobytes of a file that is to be read as text."""
    if kind := _BY_SUFFIX.get(path.suffix.lower()):
        raise InputError(f"{path} is {kind}")
    for pattern, kind in _BY_CONTENT.items():
        if re.search(pattern, start, re.DOTALL):
            raise InputError(f"{path} is {kind}")
