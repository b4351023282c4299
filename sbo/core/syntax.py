"""The text of an expression as a tree, which is walked and never executed."""

import ast
import re

MAX_LENGTH = 10_000
SPELLINGS = {"^": "**", "≤": "<=", "≥": ">=", "=": "==", "−": "-", "×": "*", "\xa0": " "}
# Quoted text, a name in backticks, or a sign that Python spells otherwise.
TOKENS = re.compile(r"""'[^']*'|"[^"]*"|`([^`]*)`|[<>=!]=|[\^≤≥=−×\xa0]""")


def syntax(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"is longer than {MAX_LENGTH} characters")
    quoted: dict[str, str] = {}

    def respell(token: re.Match[str]) -> str:
        if token[1] is None:
            return SPELLINGS.get(token[0], token[0])
        quoted[alias := f"__name{len(quoted)}"] = token[1]
        return alias

    try:
        tree = ast.parse(TOKENS.sub(respell, " ".join(text.splitlines()).strip()), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(
            f"{text!r} is not arithmetic; write products with *, and put `backticks` round a name with spaces"
        ) from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = quoted.get(node.id, node.id)
    return tree


def names_in(tree: ast.expr) -> list[str]:
    """The names that an expression reads, which those of its functions are not."""
    called = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    return list(dict.fromkeys(n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and id(n) not in called))
