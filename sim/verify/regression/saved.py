"""Saved failures: an .npz with the settings as JSON, and each job as the keys of a case file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from ....model import Case, InputError
from ....model.files import atomic_write, load_npz
from ....rtl.ports import Build, Top
from ....tb import Traffic
from .trials import Target, Trial

VERSION = 1


@dataclass(frozen=True)
class SavedFailure:
    trial: Trial
    cause: str
    simulator: str
    rtl: tuple[Path, ...]
    seed: int
    case: int

    def save(self, path: Path) -> None:
        settings = {
            "version": VERSION,
            "top": self.trial.target.top,
            "build": asdict(self.trial.target.build),
            "traffic": asdict(self.trial.traffic),
            "jobs": len(self.trial.jobs),
            "rtl": [str(file.absolute()) for file in self.rtl],
            **{name: getattr(self, name) for name in ("cause", "simulator", "seed", "case")},
        }
        arrays = {
            f"job{index}.{key}": value
            for index, job in enumerate(self.trial.jobs)
            for key, value in Case.from_job(job).fields.items()
        }
        with atomic_write(path) as file:
            np.savez_compressed(file, allow_pickle=False, failure=json.dumps(settings), **arrays)

    @classmethod
    def load(cls, path: Path) -> "SavedFailure":
        arrays = load_npz(path)
        if "failure" not in arrays:
            raise InputError(f"{path} is not a failure that `qmac regress` saved")

        def case(index: int) -> Case:
            prefix = f"job{index}."
            return Case(
                {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
            )

        try:
            settings = json.loads(arrays["failure"].item())
            if (version := settings["version"]) != VERSION:
                raise InputError(f"{path} is of version {version}; this qmac reads {VERSION}")
            target = Target(Top(settings["top"]), Build(**settings["build"]))
            traffic = Traffic(**settings["traffic"])
            clocks = traffic.seed, traffic.burst, traffic.reset_after or 0
            if not all(isinstance(number, int) and number < 1 << 63 for number in clocks):
                raise ValueError(f"{traffic} needs whole numbers")
            return cls(
                Trial(target, [case(index).job() for index in range(settings["jobs"])], traffic),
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
