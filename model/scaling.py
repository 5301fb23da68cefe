"""From what a user says about quantizing, a scale, a range, a scheme or nothing, to a job."""

from dataclasses import dataclass

from .arrays import Array
from .calibration import calibrate, calibrate_range, default_scheme
from .cases import Case
from .errors import InputError
from .formats import Format, Scheme
from .jobs import QuantizeJob
from .quantization import Quantization


@dataclass(frozen=True)
class Scaling:
    """How to quantize, as given. What is None comes from the case file, or is the default."""

    bits: int | None = None
    signed: bool | None = None
    scheme: str | None = None
    range: tuple[float, float] | None = None
    scale: float | None = None
    zero_point: int | None = None
    axis: int | None = None
    profile: str | None = None
    method: str | None = None
    rounding: str | None = None
    overflow: str | None = None

    def __post_init__(self) -> None:
        if self.scale is not None and (self.scheme or self.range):
            raise InputError("a scale leaves nothing for a scheme or a range to decide")
        if self.axis is not None and (self.scale is not None or self.range):
            raise InputError("an axis calibrates each channel, so it takes no scale or range")

    def job(self, case: Case) -> QuantizeJob:
        names = (
            "bits",
            "signed",
            "scale",
            "zero_point",
            "profile",
            "method",
            "rounding",
            "overflow",
        )
        case = case.override(**{name: getattr(self, name) for name in names})
        if "scale" in case.fields and not (self.scheme or self.range or self.axis is not None):
            job = case.job()
            assert isinstance(job, QuantizeJob)
            return job
        if self.zero_point is not None or (
            "zero_point" in case.fields and "scale" not in case.fields
        ):
            raise InputError("a zero point needs a scale: give both, or neither to calibrate")
        x = case.fields["x"]
        quantization = self._calibrate(x, case.format())
        return QuantizeJob(x, quantization, case.profile, case.setting("overflow", "saturate"))

    def scheme_for(self, format: Format) -> Scheme:
        """The scheme that calibrates, if no scale is given."""
        return Scheme(self.scheme or default_scheme(format, bool(self.range)))

    def _calibrate(self, x: Array, format: Format) -> Quantization:
        if self.range:
            return calibrate_range(*self.range, format, self.scheme_for(format))
        return calibrate(x, self.scheme_for(format), format, self.axis)
