"""What pytest's options say about all the checks of a session."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass
class Session:
    #: For the checks that give none of their own.
    seed: int = 0
    device: str | None = None
    strict: bool = False
    #: The folder in which each check leaves its record, if they are wanted.
    records: str | None = None

    def options(self) -> list[str]:
        """Those that a replay of one case must be given again."""
        device = [f"--fp8check-device={self.device}"] if self.device else []
        return device + ["--fp8check-strict"] * self.strict

    @contextlib.contextmanager
    def record_file(self, own: str) -> Iterator[str]:
        """Where a check is to write its record. `own` is the path that it was given, if any."""
        if self.records is None:
            yield own
            return
        kept = os.path.join(self.records, f"{time.time_ns()}-{os.getpid()}.json")
        try:
            yield own or kept
        except BaseException:
            # Its test decides whether that is a failure, a skip or what was expected.
            with contextlib.suppress(FileNotFoundError):
                os.remove(kept)
            raise
        if own:
            shutil.copyfile(own, kept)


current = Session()
