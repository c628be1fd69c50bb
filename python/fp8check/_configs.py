"""The key `config` of a case, and what a call shows of the configurations that there are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Configs = Sequence[Mapping[str, Any]]


class Tuned(NamedTuple):
    """As in harness/src/model/outcome.h."""

    name: str
    configs: int
    used: int
    text: str


@dataclass
class Jit:
    """As in harness/src/model/outcome.h."""

    compiles: bool = False
    seconds: float = 0
    tuned: dict[str, Tuned] = field(default_factory=dict)


class Choice:
    """One value of `config`. The user's configurations vary fastest, and then an autotuner's."""

    def __init__(self, config: int, given: Configs, jit: Jit) -> None:
        self._stride = len(given) or 1
        self._jit = jit
        self.of_autotuners, self._given = divmod(config, self._stride)
        self.keywords = given[self._given] if given else {}
        if len(given) > 1:
            text = ", ".join(f"{name}={value!r}" for name, value in self.keywords.items())
            jit.tuned["the function"] = Tuned("the function", len(given), self._given, text)

    def note_autotuner(self, name: str, configs: int, used: int, text: str) -> None:
        config = used * self._stride + self._given
        self._jit.tuned[name] = Tuned(name, configs * self._stride, config, text)
