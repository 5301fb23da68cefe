"""A model as firmware projects keep it: the bytes of a .tflite file, as an array in C."""

import re

from ....errors import InputError

_STRING = rb'"(?:[^"\\\n]|\\.)*+"'
_COMMENT = re.compile(rb"(%s)|//[^\n]*+|/\*(?:.*?\*/|.*)" % _STRING, re.DOTALL)
_DIRECTIVE = re.compile(rb"^[ \t]*+#[^\n]*+", re.MULTILINE)
_ARRAY = re.compile(rb"=\s*+\{?\s*+((?:%s\s*+)++)|\{([^{}]*+)(\}|\Z)" % _STRING)
_NUMBER = re.compile(rb"[^\s,]++")
_LENGTH = re.compile(rb"\w(?:_len|_length|_size)\s*+=\s*+(\d{1,10})[uUlL]*+\s*+;", re.IGNORECASE)
_MARK = slice(4, 8), b"TFL3"


def looks_like_c(head: bytes) -> bool:
    return b"\0" not in head and any(sign in head for sign in (b"{", b"[]", b"#include", b"/*"))


def bytes_of_c_array(source: bytes, name: str) -> bytes:
    """The one array in `source` that holds a model, as numbers or as a string."""
    source = source.replace(b"\r", b"\n")
    code = _DIRECTIVE.sub(b"", _COMMENT.sub(lambda found: found[1] or b" ", source))
    models = []
    for found in _ARRAY.finditer(code):
        string, numbers, closed = found.groups()
        try:
            start = _unquoted(string) if string else _listed(numbers.lstrip()[:400], 8)
        except ValueError:
            continue
        if start[_MARK[0]] != _MARK[1]:
            continue
        if not (string or closed):
            raise InputError(f"{name} is truncated: its array does not end")
        try:
            models.append(start if string else _listed(numbers))
        except ValueError as error:
            raise InputError(f"{name}: its array holds {error}, which is no byte") from error
    if len(models) > 1:
        raise InputError(f"{name} holds {len(models)} models: keep one in the file")
    if not models:
        raise InputError(f"{name} is not a .tflite file, and holds no C array of one")
    lengths = [int(length) for length in _LENGTH.findall(code)]
    if len(lengths) == 1 and 0 < lengths[0] - len(models[0]) < len(models[0]):
        raise InputError(f"{name} gives a length of {lengths[0]} to {len(models[0])} bytes")
    return models[0]


def _listed(text: bytes, most: int | None = None) -> bytes:
    values, known = bytearray(), dict[bytes, int]()
    for found in _NUMBER.finditer(text):
        if (token := found[0]) not in known:
            known[token] = _byte(token.decode(errors="replace"))
        values.append(known[token])
        if len(values) == most:
            break
    return bytes(values)


def _byte(token: str) -> int:
    """A C integer literal, which may be that of a signed char."""
    digits = token.rstrip("uUlL")
    try:
        value = int(digits, 8 if re.fullmatch(r"-?0\d+", digits) else 0)
    except ValueError:
        value = 256
    if not -128 <= value < 256:
        raise ValueError(repr(token[:20]))
    return value % 256


def _unquoted(strings: bytes) -> bytes:
    pieces = (piece[1:-1].replace(b"\\?", b"?") for piece in re.findall(_STRING, strings))
    return b"".join(piece.decode("unicode_escape").encode("latin-1") for piece in pieces)
