"""Saved failures: an .npz with the settings as JSON, and each job as the keys of a case file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from ....model import InputError
from ....model.files import atomic_write, load_npz
from ....tb import Traffic
from .target import Target, Trial

VERSION = 1
KINDS = {
    "stream": "qmac.sim.verify.regression.streams.target:StreamTarget",
    "npu": "qmac.sim.verify.regression.npu:NpuTarget",
    "mac": "qmac.sim.verify.check.mac.target:MacTarget",
    "driver": "qmac.sim.verify.regression.drivers:DriverTarget",
}
"""The class of each kind of target, imported only when a file needs it."""


@dataclass(frozen=True)
class SavedFailure:
    trial: Trial
    cause: str
    simulator: str
    rtl: tuple[Path, ...]
    seed: int
    case: int

    def save(self, path: Path) -> None:
        target = self.trial.target
        settings = {
            "version": VERSION,
            "kind": target.kind,
            **target.settings(),
            "traffic": asdict(self.trial.traffic),
            "jobs": len(self.trial.jobs),
            "rtl": [str(file.absolute()) for file in self.rtl],
            **{name: getattr(self, name) for name in ("cause", "simulator", "seed", "case")},
        }
        arrays = {
            f"job{index}.{key}": value
            for index, job in enumerate(self.trial.jobs)
            for key, value in target.job_arrays(job).items()
        }
        with atomic_write(path) as file:
            np.savez_compressed(file, allow_pickle=False, failure=json.dumps(settings), **arrays)

    @classmethod
    def load(cls, path: Path) -> SavedFailure:
        arrays = load_npz(path)
        if "failure" not in arrays:
            raise InputError(f"{path} is not a failure that `qmac regress` saved")

        def job_arrays(index: int) -> dict[str, Any]:
            prefix = f"job{index}."
            return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}

        try:
            settings = json.loads(arrays["failure"].item())
            if (version := settings["version"]) != VERSION:
                raise InputError(f"{path} is of version {version}; this qmac reads {VERSION}")
            kind: type[Target] = resolve_name(KINDS[settings.get("kind", "stream")])
            target = kind.from_settings(settings)
            if not (jobs := [target.job_from(job_arrays(i)) for i in range(settings["jobs"])]):
                raise InputError(f"there are no jobs in {path}")
            try:
                traffic = Traffic(**settings["traffic"])
            except InputError as error:
                raise InputError(f"the settings in {path} are damaged: {error}") from error
            return cls(
                Trial(target, jobs, traffic),
                str(settings["cause"]),
                str(settings["simulator"]),
                tuple(map(Path, settings["rtl"])),
                int(settings["seed"]),
                int(settings["case"]),
            )
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"the settings in {path} are damaged: {error!r}") from error
