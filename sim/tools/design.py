"""Verilog files and how to read them, whichever simulator will."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ...model import InputError
from .cache import is_cached

_UNSAFE = re.compile(r'["$`\\\n]')  # what the simulators do not quote, or expand


@dataclass(frozen=True)
class Design:
    sources: tuple[Path, ...]
    top: str
    includes: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()
    """Each is `NAME` or `NAME=VALUE`."""
    parameters: Mapping[str, str] = field(default_factory=dict)

    @property
    def generated(self) -> bool:
        """Whether qmac wrote it, in which case it reads no other file."""
        return all(map(is_cached, self.sources))

    def arguments(self, work: Path) -> list[str]:
        """The preprocessor's flags and the files, for Icarus or Verilator running in `work`."""
        folders = [*self.includes, *(source.parent for source in self.sources)]
        folders[:0] = [] if self.generated else [Path()]
        return [
            *(f"-I{_safe_name(folder, work)}" for folder in dict.fromkeys(folders)),
            *(f"-D{define}" for define in self.defines),
            *(_safe_name(source, work) for source in self.sources),
        ]

    def fingerprint(self) -> list[str | bytes]:
        """All that decides a `generated` design. Another may read files that are not in this."""
        texts = map(read_source, self.sources)
        return [self.top, repr(self.defines), repr(dict(self.parameters)), *texts]


def _safe_name(path: Path, work: Path) -> str:
    """The absolute path or, if a simulator would stumble on that, a link to it in `work`."""
    name = str(path.absolute())
    if not _UNSAFE.search(name):
        return name
    link = work / f"{len(list(work.iterdir()))}-{_UNSAFE.sub('_', path.name)}"
    link.symlink_to(name)
    return link.name


def read_source(file: Path) -> str:
    try:
        return file.read_text("utf-8", "backslashreplace")
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error


def modules_in(sources: tuple[Path, ...]) -> set[str]:
    """The names of the modules that these files define."""
    texts = (re.sub(r"//.*|/\*[\s\S]*?\*/", " ", read_source(file)) for file in sources)
    return {name for text in texts for name in re.findall(r"\bmodule\s+\\?([^\s(;#]+)", text)}
