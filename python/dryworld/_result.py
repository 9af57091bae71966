"""The result of a dryworld command."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import pandas  # type: ignore[import-untyped,unused-ignore]

Json = dict[str, Any]
Verdict = Literal["passed", "failed", "not-judged"]


@dataclass(frozen=True, eq=False)
class Result:
    """The outcome of a run or a replay. It is truthy only if the verdict is `passed`.

    `report` is the command's JSON, and `runs` has a row for each run. Only this package makes a
    `Result`: its constructor is not part of the interface.
    """

    verdict: Verdict
    report: Json = field(repr=False)
    runs: list[Json] = field(repr=False)
    _explain: Callable[[], str] = field(repr=False)

    def __bool__(self) -> bool:
        return self.verdict == "passed"

    def __str__(self) -> str:
        """The verdict and, for each thing that did not pass, the reason and the timeline."""
        return f"{self.verdict.replace('-', ' ').upper()}\n\n{self._explain()}".strip()

    def check(self) -> None:
        """Raises `AssertionError` unless it passed, and warns of the agent's own errors."""
        __tracebackhide__ = True
        if not self:
            raise AssertionError(str(self))
        if any(sweep.get("errored") for sweep in self.report.get("scenarios", [])):
            warnings.warn(str(self), stacklevel=2)

    def frame(self) -> "pandas.DataFrame":
        """`runs` as a data frame."""
        try:
            import pandas
        except ImportError as error:
            raise ImportError("A data frame needs pandas: install `dryworld[pandas]`.") from error
        return pandas.DataFrame(self.runs)
