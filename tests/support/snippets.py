"""The fenced code in the README and the docs."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]


class Snippet(NamedTuple):
    page: str
    line: int
    language: str
    code: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def _on_page(path):
    text = path.read_text()
    for match in re.finditer(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        is_setup = match[1] == "sh" and re.match(r"\./run |cmake ", match[2])
        yield Snippet(path.name, text.count("\n", 0, match.start()) + 1, "setup" if is_setup else match[1], match[2])


ALL = [snippet for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] for snippet in _on_page(path)]


def snippets(language, page=None):
    """The language "setup" is shell code that builds or installs, and so runs in the checkout."""
    found = [snippet for snippet in ALL if snippet.language == language and page in (None, snippet.page)]
    assert found
    return found
