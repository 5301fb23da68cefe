#!/bin/sh
# Make sure that a program is there: install.sh PROGRAM CONDA-PACKAGE APT-PACKAGE BREW-PACKAGE
# A package of "-" skips conda-forge. With OLDEST set, an older version does not count.
set -eu
program=$1 conda_package=$2 apt_package=$3 brew_package=$4
prefix=$PWD/.tools/$program

usable() {
    command -v "$1" >/dev/null || return 1
    [ -z "${OLDEST:-}" ] || "$1" --version | awk -v oldest="$OLDEST" '{ exit $2 < oldest }'
}

from_conda() {
    [ "$conda_package" != - ] || return 1
    for conda in micromamba mamba conda; do
        command -v $conda >/dev/null || continue
        echo "Installing $program from conda-forge into .tools/$program, with $conda."
        $conda create --yes --quiet --prefix "$prefix" --override-channels \
            --channel conda-forge "$conda_package" >/dev/null && return
        rm -rf "$prefix"
    done
    return 1
}

from_apt() {
    command -v apt-get >/dev/null || return 1
    sudo=
    if [ "$(id -u)" != 0 ]; then
        printf 'Run "sudo apt-get install %s"? [y/N] ' "$apt_package"
        read -r answer || answer=
        case $answer in y | Y | yes) sudo=sudo ;; *) return 1 ;; esac
    fi
    echo "Installing $program with apt."
    $sudo apt-get update -qq &&
        $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$apt_package" >/dev/null
}

from_brew() {
    command -v brew >/dev/null || return 1
    echo "Installing $program with Homebrew."
    brew install "$brew_package"
}

found() { usable "$program" || usable "$prefix/bin/$program"; }

found && exit
from_conda || from_apt || from_brew || true
found && exit
echo "qmac needs $program${OLDEST:+ $OLDEST or newer}: install it, and run make again." >&2
exit 2
