"""Which Verilog stands for each top: the generated one, or the user's own."""

from collections.abc import Iterable
from pathlib import Path

from ...model import InputError
from ...model.arguments import file_path, instance
from ...rtl.ports import Build, Top
from ..tools.design import Design, modules_in
from ..tools.verilog import generate


class Hardware:
    """The tops that the files `rtl` define take the place of the generated ones."""

    def __init__(
        self, build: Build | None = None, rtl: Iterable[Path | str] | Path | str = ()
    ) -> None:
        self.build = Build() if build is None else instance("build", build, Build)
        files = rtl if isinstance(rtl, Iterable) and not isinstance(rtl, str) else [rtl]
        self.rtl = tuple(file_path("rtl", file) for file in files)
        modules = modules_in(self.rtl)
        self.own_tops = tuple(top for top in Top if top.module in modules)
        if self.rtl and not self.own_tops:
            names = ", ".join(top.module for top in Top)
            raise InputError(
                f"{', '.join(map(str, self.rtl))} must define one of {names}. For a module with "
                "other ports, use `qmac check`, or `qmac regress --driver`"
            )

    def design(self, top: Top, build: Build | None = None) -> Design:
        own = top in self.own_tops
        return Design(self.rtl if own else (generate(top, build or self.build),), top.module)
