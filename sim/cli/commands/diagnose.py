"""`qmac diagnose`."""

from pathlib import Path

import click

from ....model import Case, InputError, Overflow, QuantizeMethod, RequantizeMethod
from ....model.diagnose import diagnose
from ....model.diagnose.diagnosis import diagnose_recording
from ....tb.device.inputs import ShiftMeaning
from .. import options
from ..inputs.diagnosis_csv import read_samples
from ..options import diagnosis as shared
from ..reports.diagnosis import show_diagnosis
from ..reports.display import print_json, say


@click.command("diagnose")
@click.argument("file", type=options.INPUT_FILE, metavar="CASE.npz | SAMPLES.csv")
@options.profile
@options.method(RequantizeMethod, QuantizeMethod)
@options.rounding
@options.overflow
@options.code_format
@shared.constants("column")
@shared.shift_means
@shared.activation
@options.text_files
@options.as_json
def command(
    file: Path,
    profile: str | None,
    method: str | None,
    rounding: str | None,
    overflow: str | None,
    bits: int | None,
    signed: bool | None,
    multiplier: int | None,
    shift: int | None,
    zero_point: int | None,
    shift_means: ShiftMeaning | None,
    activation_min: int | None,
    activation_max: int | None,
    as_json: bool,
) -> None:
    """Find which arithmetic produced some outputs.

    The file is a case with the outputs as y, or a table of accumulator, multiplier, shift and
    observed code. --profile, --method, --rounding and --overflow say what you expected.

    The exit status is 1 if nothing explains the outputs, or they are not what those flags expect.
    """
    asked = shared.given(profile=profile, method=method, rounding=rounding, overflow=overflow)
    constants = shared.given(multiplier=multiplier, shift=shift, zero_point=zero_point)
    if file.suffix.lower() == ".npz":
        if constants or shift_means:
            raise InputError("a case file holds its own multiplier, shift and zero point")
        limits = {"activation_min": activation_min, "activation_max": activation_max}
        diagnosis = diagnose(Case.load(file).override(**asked, **limits, bits=bits, signed=signed))
    else:
        if shift is not None and shift_means:
            raise InputError("--shift is n itself; --shift-means is for a column of shifts")
        meaning, activation = shift_means or ShiftMeaning(), (activation_min, activation_max)
        diagnosis = diagnose_recording(
            read_samples(file, constants, meaning, bits, signed, activation),
            shared.chosen_profile(profile, method and RequantizeMethod(method), rounding),
            Overflow(overflow or "saturate"),
            named=bool(asked),
        )

    wrong, total = diagnosis.mismatches.size, len(diagnosis.samples)
    passed = bool(diagnosis.matches) and not (asked and wrong)
    if as_json:
        print_json(diagnosis.report() | {"passed": passed})
    else:
        show_diagnosis(diagnosis, "The arithmetic")
        name = diagnosis.expected_name
        if diagnosis.matches:
            say(f"That explains all {total:,} samples, as {diagnosis.samples.format}.")
        say(f"{wrong:,} of {total:,} differ from {name}.", "green" if passed else "red")
    if not passed:
        click.get_current_context().exit(1)
