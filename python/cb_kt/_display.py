"""Shows `table.md` as HTML and as text, so that the numbers and marks are those of the report.

It reads only the Markdown that `cb` writes: paragraphs, lists, tables, bold, italics and escapes.
"""

import html
import re
from collections.abc import Iterator

CELL = re.compile(r"\|((?:\\.|[^\\|])+)")
EMPHASIS = re.compile(r"\\(.)|(\*\*?)((?:\\.|[^\\*])+)\2")
ESCAPE = re.compile(r"\\(.)")
# Without these classes, Jupyter would typeset a name between dollar signs as mathematics.
CONTAINER = '<div class="tex2jax_ignore mathjax_ignore">'


def to_html(markdown: str, warnings: list[str]) -> str:
    parts = [CONTAINER]
    for block in _blocks(markdown):
        if block[0].startswith("|"):
            headings, *rows = _cells(block)
            body = "".join(_html_row("td", row) for row in rows)
            head = _html_row("th", headings)
            parts.append(f"<table><thead>{head}</thead><tbody>{body}</tbody></table>")
        elif block[0].startswith("- "):
            parts.append(f"<ul>{''.join(f'<li>{_html(line[2:])}</li>' for line in block)}</ul>")
        else:
            parts.append(f"<p>{_html(' '.join(block))}</p>")
    parts.extend(f"<p>Warning: {html.escape(warning)}</p>" for warning in warnings)
    return "\n".join([*parts, "</div>"])


def to_text(markdown: str, warnings: list[str]) -> str:
    """Keeps the asterisks of bold and italics, to which the table's note refers."""
    parts = []
    for block in _blocks(markdown):
        if block[0].startswith("|"):
            rows = [[ESCAPE.sub(r"\1", cell) for cell in row] for row in _cells(block)]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            parts.append("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
        else:
            parts.append(ESCAPE.sub(r"\1", "\n".join(block)))
    return "\n\n".join([*parts, *(f"Warning: {warning}" for warning in warnings)])


def _blocks(markdown: str) -> Iterator[list[str]]:
    return (block.split("\n") for block in re.split(r"\n{2,}", markdown.strip()))


def _cells(table: list[str]) -> list[list[str]]:
    headings, _alignment, *rows = table
    return [[cell.strip() for cell in CELL.findall(row)] for row in (headings, *rows)]


def _html_row(tag: str, cells: list[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{_html(cell)}</{tag}>' for cell in cells)}</tr>"


def _html(text: str) -> str:
    def replace(found: re.Match[str]) -> str:
        escaped, marks, inner = found.groups()
        if escaped:
            return escaped
        tag, inner = "b" if marks == "**" else "i", ESCAPE.sub(r"\1", inner)
        return f"<{tag}>{inner}</{tag}>"

    return EMPHASIS.sub(replace, html.escape(text))
