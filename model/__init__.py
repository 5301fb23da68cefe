"""The golden model: what every number must be, in NumPy."""

from .accumulation import running_sum
from .calibration import calibrate, calibrate_range, quantize_bias
from .cases import Case
from .comparison import Errors, measure_errors
from .differences import Difference, runtime_differences
from .errors import InputError
from .fast import quantize, requantize
from .formats import (
    INT8,
    INT32,
    UINT8,
    Format,
    Overflow,
    QuantizeMethod,
    RequantizeMethod,
    Rounding,
    Scheme,
)
from .jobs import Engine, Job, MatmulJob, ModelEngine, QuantizeJob, RequantizeJob, Result
from .linear import RealMatmul, compare_schemes, real_matmul
from .overflow import Flagged, fit
from .profiles import PROFILES, Profile, ScaleRule, accumulator_overflow, get_profile
from .quantization import Quantization, dequantize
from .requantization import Requantization, multiplier_and_shift

__all__ = [
    "INT8",
    "INT32",
    "PROFILES",
    "UINT8",
    "Case",
    "Difference",
    "Engine",
    "Errors",
    "Flagged",
    "Format",
    "InputError",
    "Job",
    "MatmulJob",
    "ModelEngine",
    "Overflow",
    "Profile",
    "Quantization",
    "QuantizeJob",
    "QuantizeMethod",
    "RealMatmul",
    "Requantization",
    "RequantizeJob",
    "RequantizeMethod",
    "Result",
    "Rounding",
    "ScaleRule",
    "Scheme",
    "accumulator_overflow",
    "calibrate",
    "calibrate_range",
    "compare_schemes",
    "dequantize",
    "fit",
    "get_profile",
    "measure_errors",
    "multiplier_and_shift",
    "quantize",
    "quantize_bias",
    "real_matmul",
    "requantize",
    "running_sum",
    "runtime_differences",
]
