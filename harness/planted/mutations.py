"""Finds every place at which a source file can be mutated. See docs/mutants.md.

A mutation only inserts calls of mutation_switch.h, so any number of them fit in one file.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tokens import tokenize

# Each operator's replacement, and the name of that in mutation_switch.h. Nothing becomes a division
# that was none, since a CPU traps on a zero divisor and a GPU does not.
OPERATORS = {
    "+": ("-", "Minus"),
    "-": ("+", "Plus"),
    "*": ("+", "Plus"),
    "/": ("*", "Times"),
    "%": ("/", "Over"),
    "<<": (">>", "ShiftRight"),
    ">>": ("<<", "ShiftLeft"),
    "&": ("|", "Or"),
    "|": ("&", "And"),
    "^": ("|", "Or"),
    "==": ("!=", "Unequal"),
    "!=": ("==", "Equal"),
}
COMPARISONS = {
    "<": ("<=", "AtMost"),
    "<=": ("<", "Below"),
    ">": (">=", "AtLeast"),
    ">=": (">", "Above"),
}
BOUNDING_CALLS = {"smaller", "larger", "available", "ceil_div", "round_up"}
ASSIGNMENTS = {"=", "+=", "-=", "*=", "/=", "&=", "|=", "^="}
# What ends an operand of `||`.
SEPARATORS = {",", ";", "?", ":", "return", "||", *ASSIGNMENTS}
# What starts a statement that the compiler evaluates, or one that only refuses invalid arguments.
UNMUTATED = re.compile(
    r"(static )?constexpr |using |static_assert "
    r"|(FP8CHECK_TRY \( |return )(require |check_|Strided \( [^;]* \) \. check |\w+ \. check )"
)
DECLARATION = re.compile(r"(\w+ :: )*\w+ (< .* > )?(:: \w+ )?([*&] |const )*\w+ [=;({[]")
SWITCH = "::fp8check::mutation::"


class Edit(NamedTuple):
    """Text to put around a span. The mutant's number takes the place of `#`."""

    change: str
    before: str
    after: str = ""


class Site(NamedTuple):
    kind: str
    begin: int
    end: int
    edits: list[Edit]  # A sample takes one.


def integer_constants(source: str) -> set[str]:
    return set(re.findall(r"\b(?:int|u?int\d+_t|size_t) (k[A-Z]\w*)\b", source))


class Finder:
    def __init__(self, source: str, constants: set[str]) -> None:
        self.tokens = tokenize(source)
        self.constants = constants

    def text(self, at: int) -> str:
        return self.tokens[at].text if 0 <= at < len(self.tokens) else ""

    def step(self, at: int, direction: int = 1) -> int:
        """The next token at the same depth, passing over a pair of brackets."""
        partner = self.tokens[at].partner
        skips = partner is not None and (partner - at) * direction > 0
        return (partner if partner is not None and skips else at) + direction

    def site(self, kind: str, first: int, last: int, edits: list[Edit]) -> Site:
        return Site(kind, self.tokens[first].begin, self.tokens[last].end, edits)

    def operand_end(self, at: int, direction: int, separators: set[str]) -> int:
        """The far end of the expression that starts at `at` and runs in that direction."""
        while self.text(at) not in separators:
            partner = self.tokens[at].partner
            if partner is not None and (partner - at) * direction < 0:
                break
            at = self.step(at, direction)
        return at - direction

    def opens_block(self, at: int) -> bool:
        """Whether it is the brace of a function, a lambda or a statement."""
        is_brace = self.text(at) == "{" and self.tokens[at].follows_space
        return is_brace and self.text(at - 1) in (")", "]", "}", "const", "else", "do")

    def off_by_one(self, kind: str, first: int, last: int) -> Site:
        edits = [Edit(f"{by:+}", f"{SWITCH}off_by<{by}>(#, ", ")") for by in (1, -1)]
        return self.site(kind, first, last, edits)

    def forced(self, first: int, last: int, values: list[str]) -> Site:
        edits = [Edit(value, f"{SWITCH}forced<{value}>(#, ", ")") for value in values]
        return self.site("condition", first, last, edits)

    def in_file(self) -> Iterator[Site]:
        at = 0
        while at < len(self.tokens):
            if self.text(at) == ":" and self.text(at - 1) == ")" and self.text(at + 2) in "({":
                body = at  # Of a constructor, after its initializers.
                while not self.opens_block(body):
                    body = self.step(body)
                yield from self.in_expression(at + 1, body)
                at = body
            if self.opens_block(at):
                yield from self.in_statement(at)
                at = self.step(at)
            else:
                at += 1

    def statement_end(self, at: int) -> int:
        """Just past it, or past its head if it has a body."""
        if self.text(at) == "{":
            return self.step(at)
        if self.text(at) in ("if", "for", "while", "switch"):
            return self.step(at + (2 if self.text(at + 1) == "constexpr" else 1))
        if self.text(at) in ("else", "do"):
            return at + 1
        end = ":" if self.text(at) in ("case", "default") else ";"
        return self.operand_end(at, 1, {end}) + 2

    def in_statement(self, at: int) -> Iterator[Site]:
        end = self.statement_end(at)
        first = self.text(at)
        spelled = " ".join(token.text for token in self.tokens[at:end])
        if first == "{":
            at += 1
            while at < end - 1:
                yield from self.in_statement(at)
                at = self.statement_end(at)
            return
        if UNMUTATED.match(spelled) or spelled.startswith("if constexpr"):
            return
        if first == "if":
            yield self.forced(at + 2, end - 2, ["true", "false"])
        is_plain = first not in ("return", "const", "static", ";") and spelled.endswith(";")
        if spelled == "return ;" or (is_plain and not DECLARATION.match(spelled)):
            edit = Edit("deleted", f"if ({SWITCH}deleted(#)) {{}} else ")
            yield self.site("statement", at, end - 1, [edit])
        yield from self.in_expression(at, end)

    def in_expression(self, at: int, end: int) -> Iterator[Site]:
        while at < end:
            token = self.tokens[at]
            words = self.text(at - 2), self.text(at - 1)
            is_declared = all(map(str.isidentifier, words)) and words[0] not in ("return", "else")
            is_array_size = token.text == "[" and is_declared
            if self.opens_block(at):
                yield from self.in_statement(at)
                at = self.step(at)
            elif (token.text == "<" and not token.is_spaced) or is_array_size:
                at = self.step(at)
            else:
                yield from self.at_token(at)
                at += 1

    def at_token(self, at: int) -> Iterator[Site]:
        text = self.text(at)
        if self.tokens[at].is_spaced:
            for kind, table in (("operator", OPERATORS), ("bound", COMPARISONS)):
                if text in table:
                    other, name = table[text]
                    edit = Edit(other, "", f" {SWITCH}Swap<{SWITCH}{name}>(#) {text}")
                    yield self.site(kind, at, at, [edit])
        if text in ("&&", "||"):
            separators = SEPARATORS | {text}
            neutral = ["true" if text == "&&" else "false"]
            first = self.operand_end(at - 1, -1, separators)
            if self.text(first - 1) != text:
                yield self.forced(first, at - 1, neutral)
            yield self.forced(at + 1, self.operand_end(at + 1, 1, separators), neutral)
        elif text in ("true", "false"):
            yield self.forced(at, at, ["false" if text == "true" else "true"])
        elif text[0].isdigit():
            yield self.off_by_one("constant", at, at)
        elif text in self.constants and self.text(at + 1) != "<":
            first = at
            while self.text(first - 1) == "::":
                first = self.step(first - 2, -1) if self.text(first - 2) == ">" else first - 2
            yield self.off_by_one("constant", first, at)
        elif text in BOUNDING_CALLS and self.text(at + 1) in ("(", "<"):
            arguments = self.step(at + 1) if self.text(at + 1) == "<" else at + 1
            yield self.off_by_one("bound", at, self.step(arguments) - 1)


def find_sites(source: str, constants: set[str]) -> list[Site]:
    """`constants` are the names of integer constants, whose uses are mutated as literals are."""
    return list(Finder(source, constants).in_file())
