"""The recordings beside the checkout. Users do not have them, and then their tests are skipped."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
VECTORS = sorted(SHARED.glob("vectors/*/*.npz"))

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="there is no ../shared")
