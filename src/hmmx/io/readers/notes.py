"""What a reader did without being told to, for the user to check."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

_MOST_LISTED = 6


@dataclass
class Notes:
    """The choices made in reading one file."""

    chosen_columns: Sequence[str] = ()
    blank_steps: int = 0  # blank lines that were read as missing steps
    _passed: list[int] = field(default_factory=list)
    _n_passed: int = 0

    def pass_over(self, lines: Iterable[int]) -> None:
        numbers = list(lines)
        self._n_passed += len(numbers)
        self._passed = sorted([*self._passed, *numbers])[:_MOST_LISTED]

    def __str__(self) -> str:
        parts = []
        if names := self.chosen_columns:
            parts.append(f"read column{'s' * (len(names) > 1)} {', '.join(names)}")
        if self._passed:
            others = self._n_passed - len(self._passed)
            listed = ", ".join(map(str, self._passed)) + f" and {others:,} more" * (others > 0)
            parts.append(f"passed over line{'s' * (self._n_passed > 1)} {listed}")
        if self.blank_steps:
            parts.append("took blank lines for missing steps")
        return "; ".join(parts)
