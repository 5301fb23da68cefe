"""Verilog files and how to read them, whichever simulator will."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ...model import InputError


@dataclass(frozen=True)
class Design:
    sources: tuple[Path, ...]
    top: str
    includes: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()
    """Each is `NAME` or `NAME=VALUE`."""
    parameters: Mapping[str, str] = field(default_factory=dict)

    def arguments(self) -> list[str]:
        """The preprocessor's flags and the files, as Icarus and Verilator both take them."""
        folders = dict.fromkeys([*self.includes, *(source.parent for source in self.sources)])
        return [
            *(f"-I{folder.absolute()}" for folder in folders),
            *(f"-D{define}" for define in self.defines),
            *(str(source.absolute()) for source in self.sources),
        ]

    def fingerprint(self) -> list[str | bytes]:
        """All that decides what gets compiled, including the files that are `include`d."""
        folders = [*self.includes, *(source.parent for source in self.sources), Path()]
        files = list(self.sources)
        texts: list[str | bytes] = []
        for file in files:  # grows as includes are found
            text = read_source(file)
            texts.append(text)
            for name in re.findall(r'`include\s*"([^"]+)"', text):
                found = (folder.joinpath(name).resolve() for folder in (file.parent, *folders))
                files += [
                    path for path in dict.fromkeys(found) if path.is_file() and path not in files
                ]
        return [self.top, repr(self.defines), repr(dict(self.parameters)), *texts]


def read_source(file: Path) -> str:
    try:
        return file.read_text("utf-8", "backslashreplace")
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error


def modules_in(sources: tuple[Path, ...]) -> set[str]:
    """The names of the modules that these files define."""
    texts = (re.sub(r"//.*|/\*[\s\S]*?\*/", " ", read_source(file)) for file in sources)
    return {name for text in texts for name in re.findall(r"\bmodule\s+\\?([^\s(;#]+)", text)}
