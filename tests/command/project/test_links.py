"""Every relative link in the Markdown files leads to a file, and to a heading if it names one."""

import re

from harness import ROOT


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from headings."""
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", prose(page), re.M)}


def broken_links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for link in re.findall(r"\]\(([^):\s]+)\)", text):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or anchor and anchor not in anchors(target):
            yield link


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# The `-g` flag: why\n[a](a.md) [b](b.md) [c](#the--g-flag-why) [d](a.md#how) `f[1](x)`\n")
    assert list(broken_links(page)) == ["b.md", "a.md#how"]


def test_links_resolve():
    pages = [page for pattern in ("*.md", "docs/**/*.md", "examples/**/*.md", "tests/**/*.md")
             for page in ROOT.glob(pattern)]
    assert ROOT / "docs/faults/tlb.md" in pages
    assert [f"{page.relative_to(ROOT)}: {link}" for page in pages for link in broken_links(page)] == []
