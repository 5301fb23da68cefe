"""A campaign as JUnit XML: a suite for each build of each top, and a test for each case."""

import re
from collections.abc import Callable
from pathlib import Path

from junitparser import Failure, JUnitXml, TestCase, TestSuite

from ....model.files import atomic_write
from .campaign import Campaign, FailureGroup
from .target import Target

_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(path: Path, campaign: Campaign, replay: Callable[[FailureGroup], str]) -> None:
    """`replay` gives the command that repeats a cause's saved failure."""
    seed = campaign.regression.schedule.seed
    tests: dict[Target, list[TestCase]] = {}
    for outcome in sorted(campaign.outcomes, key=lambda outcome: outcome.number):
        test = TestCase(f"seed {seed} case {outcome.number}", outcome.target.top, outcome.seconds)
        if found := outcome.failure:
            text = f"{found.detail}\nReplay: {replay(campaign.causes[found.cause])}"
            failure = Failure(_NOT_XML.sub("\ufffd", found.cause))
            failure.text = _NOT_XML.sub("\ufffd", text)
            test.result = [failure]
        tests.setdefault(outcome.target, []).append(test)

    report = JUnitXml("qmac regress")
    for target, own in tests.items():
        suite = TestSuite(str(target))
        suite.add_testcases(own)
        report.add_testsuite(suite)
    report.update_statistics()
    with atomic_write(path) as file:
        report.write(file)
