"""A report on properties that something should have. Rules, streams and first weights get one."""

from dataclasses import dataclass
from typing import TypeAlias

Finding: TypeAlias = tuple[str, bool, str]
"""A property, whether it holds, and what was measured."""


@dataclass(frozen=True, repr=False)
class Findings:
    """What a check found. `print` it for the measurements."""

    findings: list[Finding]

    @property
    def failed(self) -> list[str]:
        """The properties that do not hold."""
        return list(dict.fromkeys(name for name, holds, _ in self.findings if not holds))

    @property
    def passed(self) -> bool:
        return not self.failed

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        verdict = f"FAILED {', '.join(self.failed)}" if self.failed else "passed"
        rows = [f"{'passed' if ok else 'FAILED'}  {x}: {text}" for x, ok, text in self.findings]
        return "\n".join([verdict, "", *rows])
