"""What `qmac check` prints for a requantizer."""

from ...verify.check.requantizer.checking import Checked
from .diagnosis import show_diagnosis
from .display import print_table, say


def show(checked: Checked, compared: bool) -> None:
    report, diagnosis = checked.report(), checked.diagnosis
    top, total = report["top"], len(diagnosis.samples)
    remarks = {"shift": f"n = {report['shift_means']}", "out": f"{report['format']} codes"}
    pace = ", one sample at a time" * checked.timing.held
    print_table(
        f"{top} on {report['on']}: latency {report['latency']}{pace}",
        ["role", "port", "read as", "bits", "driven from", "to"],
        [
            [role, port["name"], remarks.get(role, ""), port["bits"], *(port["range"] or ())]
            for role, port in report["ports"].items()
        ],
        left=3,
    )
    show_diagnosis(diagnosis, top, checked.example_ports)
    for note in checked.notes:
        say(note)
    name, samples = diagnosis.expected_name, f"{total:,} samples"
    if checked.left_out:
        samples += f" ({checked.left_out:,} more are left out)"
    if checked.mismatches:
        say(f"MISMATCH: {checked.mismatches:,} of {samples} differ from {name}.", "red")
    elif compared:
        say(f"{top} equals {name}, bit for bit, on {samples}.", "green")
    else:
        say(f"That explains all {samples}, with no fault.", "green")
