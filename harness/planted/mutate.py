"""Copies SOURCE to OUTPUT/src with a seeded sample of mutants in it, each behind a run-time switch.

Lines keep their numbers and their file's name. OUTPUT/mutants.cc lists the mutants.
"""

import argparse
import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from mutations import Edit, Site, find_sites, integer_constants
from patch import Insertion, insert_all, write_if_changed

# The emulator replaces the GPU's PTX layer, and the model of speed only picks among right kernels.
LEFT_OUT = ["cuda/*", "gemm/hopper/choose_shape.cc"]
LISTING = """#include "planted/mutated_kernels.h"
fp8check::mutation::Sample fp8check::mutation::sample() { return {%d, %d, {\n%s}}; }
"""


class Mutant(NamedTuple):
    rank: int  # A sample is the lowest.
    file: str
    site: Site
    edit: Edit
    name: str
    marked_line: str


def mutants_in(file: str, source: str, constants: set[str], seed: int) -> Iterator[Mutant]:
    """One for each site. Ranks depend on a line's text and not its place, so that an edit elsewhere
    leaves a sample as it was."""
    seen: Counter[str] = Counter()
    for site in find_sites(source, constants):
        start = source.rfind("\n", 0, site.begin) + 1
        stop = source.find("\n", site.end)
        marked = source[site.begin : site.end]
        line = " ".join(
            f"{source[start : site.begin]}<|{marked}|>{source[site.end : stop]}".split()
        )
        seen[line] += 1
        rank = int(hashlib.sha256(f"{seed} {file} {line} {seen[line]}".encode()).hexdigest(), 16)
        edit = site.edits[rank % len(site.edits)]
        place = (source.count("\n", 0, start) + 1, site.begin - start + 1, len(marked))
        name = "{}:{}:{}+{}:{}".format(file, *place, edit.change)
        yield Mutant(rank, file, site, edit, name, line)


def mutate(source: Path, output: Path, seed: int, count: int) -> None:
    files = sorted(
        path for path in source.rglob("*") if path.suffix in (".h", ".cc", ".cuh", ".cu")
    )
    sources = {str(path.relative_to(source)): path.read_text("utf-8") for path in files}
    constants = integer_constants("".join(sources.values()))
    population: list[Mutant] = []
    for file, text in sources.items():
        if not any(fnmatchcase(file, glob) for glob in LEFT_OUT):
            try:
                population += mutants_in(file, text, constants, seed)
            except ValueError as error:
                raise SystemExit(f"{source / file}: {error}") from error
    sample = sorted(sorted(population)[:count], key=lambda mutant: (mutant.file, mutant.site.begin))

    insertions: dict[str, list[Insertion]] = defaultdict(list)
    listing = ""
    for number, (_, file, site, edit, name, line) in enumerate(sample):
        before, after = (text.replace("#", str(number)) for text in (edit.before, edit.after))
        insertions[file] += [
            Insertion(site.begin, True, site.begin - site.end, number, before),
            Insertion(site.end, False, 0, number, after),
        ]
        listing += f"{{{json.dumps([name, site.kind, line])[1:-1]}}},\n"
    for file, text in sources.items():
        mutated = insert_all(text, insertions[file])
        write_if_changed(output / "src" / file, f'#line 1 "{source / file}"\n{mutated}')
    write_if_changed(output / "mutants.cc", LISTING % (seed, len(population), listing))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", metavar="SOURCE", type=Path)
    parser.add_argument("output", metavar="OUTPUT", type=Path)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--count", type=int, required=True)
    arguments = parser.parse_args()
    mutate(arguments.source, arguments.output, arguments.seed, arguments.count)
