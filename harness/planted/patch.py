"""Copies SOURCE to OUTPUT/src with every fault in it, each behind a run-time switch.

Lines keep their numbers and their file's name. OUTPUT/planted_faults.inc lists the faults. One
whose context is not found is listed as stale, which fails the selftest and not the build.
"""

import argparse
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from faults import FAULTS_BY_CLASS, Fault


class Site(NamedTuple):
    """Where a fault's marked expression lies."""

    file: str
    begin: int
    end: int


class Insertion(NamedTuple):
    """Faults may nest, so they only insert. In sorted order, their parentheses match."""

    at: int
    opens: bool
    minus_length: int
    number: int
    text: str


def find_site(fault: Fault, sources: dict[str, str]) -> Site | None:
    """None unless the context occurs exactly once."""
    before, _, rest = fault.context.partition("<|")
    marked, closed, after = rest.partition("|>")
    if not closed:
        raise ValueError(f"the context of {fault.name} has no <|marked|> expression")
    context = before + marked + after
    found = {
        (file, at)
        for file, text in sources.items()
        if fnmatchcase(file, fault.files) and context in text
        for at in (text.find(context), text.rfind(context))
    }
    if len(found) != 1:
        return None
    file, at = found.pop()
    return Site(file, at + len(before), at + len(before) + len(marked))


def insert_all(text: str, insertions: list[Insertion]) -> str:
    for insertion in sorted(insertions, reverse=True):
        text = text[: insertion.at] + insertion.text + text[insertion.at :]
    return text


def write_if_changed(path: Path, text: str) -> None:
    """An unchanged file keeps its date, and so is not compiled again."""
    if not path.exists() or path.read_text("utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")


def patch(source: Path, output: Path) -> None:
    files = (path for path in source.rglob("*") if path.is_file())
    # A stray file that is not text, such as an editor's, must not stop the build.
    sources = {str(path.relative_to(source)): path.read_text("utf-8", "replace") for path in files}
    faults = [(title, fault) for title, members in FAULTS_BY_CLASS.items() for fault in members]
    insertions: dict[str, list[Insertion]] = defaultdict(list)
    listing = ""
    for number, (title, fault) in enumerate(faults):
        site = find_site(fault, sources)
        if site:
            opening = f"FP8CHECK_PLANT({number}, ({fault.faulty}), ("
            insertions[site.file] += [
                Insertion(site.begin, True, site.begin - site.end, number, opening),
                Insertion(site.end, False, 0, number, "))"),
            ]
        flags = f"{fault.needs_gpu}, {site is None}".lower()
        listing += f'{{"{fault.name}", "{title}", "{fault.kernel}", {flags}}},\n'

    for file, text in sources.items():
        patched = insert_all(text, insertions[file])
        write_if_changed(output / "src" / file, f'#line 1 "{source / file}"\n{patched}')
    write_if_changed(output / "planted_faults.inc", listing)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", metavar="SOURCE", type=Path)
    parser.add_argument("output", metavar="OUTPUT", type=Path)
    arguments = parser.parse_args()
    patch(arguments.source, arguments.output)
