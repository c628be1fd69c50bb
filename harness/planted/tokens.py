"""Splits the kernels' C++ into tokens, and pairs their brackets.

It relies on clang-format's spacing: a binary operator has space on both sides, and the `<` of a
template, the `*` of a pointer and the `{` of an initializer have none before them.
"""

import re
from dataclasses import dataclass

TOKEN = re.compile(
    r"""(?P<ignored>//[^\n]*|/\*.*?\*/|^\#(?:\\\n|[^\n])*)
      | "(?:\\.|[^"\\])*" | \d[\w.]* | \w+
      | :: | -> | \+\+ | -- | && | \|\| | (?<=\s)(?:<<|>>|[-+*/%&|^<>=!])=?(?=\s) | \S""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
OPENER_OF = {")": "(", "]": "[", "}": "{", ">": "<"}


@dataclass
class Token:
    text: str
    begin: int
    end: int
    follows_space: bool
    is_spaced: bool  # On both sides.
    partner: int | None = None  # The index of the other bracket of its pair.


def tokenize(source: str) -> list[Token]:
    """Leaves out comments and the preprocessor's lines."""
    tokens: list[Token] = []
    opened: list[int] = []
    for match in TOKEN.finditer(source):
        if match["ignored"]:
            continue
        before = source[match.start() - 1 : match.start()].isspace()
        after = source[match.end() : match.end() + 1].isspace()
        token = Token(match[0], match.start(), match.end(), before, before and after)
        is_comparison = token.text in ("<", ">") and token.is_spaced
        if token.text in OPENER_OF.values() and not is_comparison:
            opened.append(len(tokens))
        elif token.text in OPENER_OF and not is_comparison:
            if not opened or tokens[opened[-1]].text != OPENER_OF[token.text]:
                line = source.count("\n", 0, token.begin) + 1
                raise ValueError(f"line {line}: {token.text} closes nothing; run clang-format")
            token.partner = opened.pop()
            tokens[token.partner].partner = len(tokens)
        tokens.append(token)
    return tokens
