"""Scores the two outputs of fp8check_mutants, sorting survivors by their LABELS.

Exits 1 if a score is below its target, or if a mutant that is labelled equivalent was caught.
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from typing import Any

TARGETS = {"own": 97, "foreign": 90}  # Percent.
LABELS = ("equivalent", "race", "unoffered", "missed")

Fate = dict[str, Any]


def read_labels(path: Path) -> dict[str, tuple[str, str]]:
    """Each line has a mutant's name, its label and the reason."""
    labels = {}
    for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
        if not line.strip() or line.startswith("#"):
            continue
        words = line.split(maxsplit=2)
        if len(words) < 3 or words[1] not in LABELS:
            raise SystemExit(f"{path}:{number}: give a name, one of {LABELS} and a reason")
        labels[words[0]] = (words[1], words[2])
    return labels


def score(mode: str, fates: list[Fate], labels: dict[str, tuple[str, str]]) -> bool:
    """Prints one mode's survivors and score, and returns whether it is sound and on target."""
    print(f"\nAs {mode} kernels")
    checks: Counter[str] = Counter()
    survivors: Counter[str] = Counter()
    is_sound = True
    for fate in fates:
        label, reason = labels.get(fate["name"], ("missed", f"not labelled: {fate['line']}"))
        if "caught_by" not in fate:
            label = "missed" if (mode, label) == ("own", "unoffered") else label
            survivors[label] += 1
            print(f"  {label:<11}{fate['name']}, differs in {fate['differs_in']}: {reason}")
            continue
        checks[fate["caught_by"]] += 1
        if label == "equivalent" or (mode, label) == ("foreign", "unoffered"):
            is_sound = False
            print(f"  WRONG LABEL: {fate['name']} is {label}, but was caught by {fate['case']}")

    caught = checks.total()
    counted = caught + survivors["missed"] + survivors["unoffered"]
    percent = 100 * caught / max(counted, 1)
    print("caught by:", ", ".join(f"{check} {count}" for check, count in checks.most_common()))
    print("survived: ", ", ".join(f"{label} {survivors[label]}" for label in LABELS))
    print(f"{mode}: {caught} of {counted} caught, {percent:.1f}%; the target is {TARGETS[mode]}%")
    return is_sound and percent >= TARGETS[mode]


def main(labels_file: Path, own_file: Path, foreign_file: Path) -> int:
    own, foreign = (json.loads(file.read_text("utf-8")) for file in (own_file, foreign_file))
    names = [[fate["name"] for fate in run["mutants"]] for run in (own, foreign)]
    if own["foreign"] or not foreign["foreign"] or names[0] != names[1]:
        raise SystemExit("give two runs of the same mutants, the second with --foreign")
    if own.get("interrupted") or foreign.get("interrupted"):
        raise SystemExit("a run was interrupted, so its survivors did not meet every case")
    print(f"{len(names[0])} mutants of {own['population']}, with seed {own['sample_seed']}")
    labels = read_labels(labels_file)
    passed = [score("own", own["mutants"], labels), score("foreign", foreign["mutants"], labels)]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("labels", "own", "foreign"):
        parser.add_argument(name, metavar=name.upper(), type=Path)
    arguments = parser.parse_args()
    raise SystemExit(main(arguments.labels, arguments.own, arguments.foreign))
