"""Where and how a check runs. python/src/checks.cc reads this."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Setting:
    #: What a person types to run a case line again.
    replay_command: Callable[[str], str]
    #: Where a crash is reported.
    error_file: int = 2
    #: Takes the domain that has been found, if any. Without it, cases run in this process.
    start_worker: Callable[[str | None], Any] | None = None
    timeout: float = 60
    #: The command that compute-sanitizer is to run, if any.
    sanitized_replay: list[str] = field(default_factory=list)
    sanitizer_tools: list[str] = field(default_factory=list)
    suppressions: str = ""
