"""Links in the docs, and pages that the source names, lead somewhere."""

import re
import subprocess

import pytest
from snippets import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
INDEX = ROOT / "docs/README.md"


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link's file and anchor."""
    for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        if "://" not in path:
            yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_the_index_lists_every_page():
    assert {target for target, _ in links(INDEX)} == set(ROOT.glob("docs/*.md")) - {INDEX}


def test_pages_that_the_source_names_exist():
    folders = ["buffers", "examples", "index", "mmap", "store", "tests", "tools"]
    named = subprocess.check_output(["grep", "-rohIE", r"docs/[a-z0-9-]+\.md", *folders], cwd=ROOT, text=True).split()
    assert not {name for name in named if not (ROOT / name).exists()}
