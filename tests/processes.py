"""Waiting on processes that a test has started."""

import time

import psutil
import pytest


def wait_until(condition, seconds=60):
    for _ in range(20 * seconds):
        if found := condition():
            return found
        time.sleep(0.05)
    pytest.fail("it never happened")


def require_gone(processes, seconds=30):
    for _ in range(10 * seconds):
        _, alive = psutil.wait_procs(processes, 0.1)
        with_code = [p for p in alive if p.as_dict(["status"])["status"] != psutil.STATUS_ZOMBIE]
        if not with_code:
            return
    pytest.fail(f"still running: {with_code}")
