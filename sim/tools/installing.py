"""Installing a program with whichever package manager the machine has."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import click

from .cache import tools_root
from .errors import MissingToolError
from .programs import candidates, run
from .verilator import OLDEST_FOR_COCOTB


class Package(NamedTuple):
    """A program, and its package's name in each manager that has it."""

    program: str
    conda: str | None
    apt: str
    brew: str
    oldest: str = ""


_VERILATOR = Package("verilator", "verilator", "verilator", "verilator")
PACKAGES = {
    "icarus": Package("iverilog", "iverilog", "iverilog", "icarus-verilog"),
    "verilator": _VERILATOR,
    "verilator-for-cocotb": _VERILATOR._replace(oldest=OLDEST_FOR_COCOTB),
    # For qmac's own tests.
    "chromium": Package("chromium", None, "chromium", "chromium"),
    "firefox": Package("firefox-esr", None, "firefox-esr", "firefox@esr"),
    "riscv-gcc": Package(
        "riscv64-unknown-elf-gcc", None, "gcc-riscv64-unknown-elf", "riscv64-elf-gcc"
    ),
}


def install(package: Package) -> Path:
    """The program, which is installed first if it is missing."""
    managers = iter((_from_conda, _from_apt, _from_brew))
    while not (found := _usable(package)):
        if not (manager := next(managers, None)):
            version = f" {package.oldest} or newer" if package.oldest else ""
            raise MissingToolError(
                f"could not install {package.program}{version} with conda, apt or Homebrew: "
                "install it with your system's package manager (pip does not have it)"
            )
        manager(package)
    return found


def _usable(package: Package) -> Path | None:
    for program in candidates(package.program):
        if not package.oldest or run([program, "--version"]).split()[1] >= package.oldest:
            return program
    return None


def _from_conda(package: Package) -> None:
    conda = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    if conda and package.conda:
        prefix = tools_root() / package.program
        print(f"Installing {package.program} from conda-forge into {prefix}.", file=sys.stderr)
        channel = ["--override-channels", "--channel", "conda-forge"]
        _call(conda, "create", "--yes", "--quiet", "--prefix", prefix, *channel, package.conda)


def _from_apt(package: Package) -> None:
    if not shutil.which("apt-get"):
        return
    sudo = ["sudo"] * (os.geteuid() != 0)
    question = f'Run "sudo apt-get install {package.apt}"?'
    if sudo and not (sys.stdin.isatty() and click.confirm(question, err=True)):
        return
    print(f"Installing {package.program} with apt.", file=sys.stderr)
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    _call(*apt, "update")
    _call(*apt, "install", "--yes", package.apt)


def _from_brew(package: Package) -> None:
    if shutil.which("brew"):
        print(f"Installing {package.program} with Homebrew.", file=sys.stderr)
        _call("brew", "install", package.brew)


def _call(*command: str | Path) -> None:
    """A manager shows its own errors, and whether it worked is seen from what it left."""
    subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
