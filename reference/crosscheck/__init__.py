"""Check another implementation against the specification, and name its mistakes.

docs/crosscheck.md is the manual. The names below are public; the modules are not.
"""

from reference.crosscheck.api import (
    assert_matches,
    cases,
    check,
    compare,
    expected,
    export,
    replay,
    specification,
)  # fmt: skip
from reference.crosscheck.catalog import OPERATIONS
from reference.crosscheck.mistakes import MISTAKES
from reference.crosscheck.report import Report
from reference.crosscheck.streams import check_stream

__all__ = [
    "MISTAKES", "OPERATIONS", "Report", "assert_matches", "cases", "check", "check_stream",
    "compare", "expected", "export", "replay", "specification",
]  # fmt: skip
