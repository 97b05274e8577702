"""Findings as one HTML page that needs no other file, and their summary as Markdown."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path

import jinja2

from mmnight import __version__
from mmnight.evaluation.comparison import RESAMPLES
from mmnight.evaluation.findings import Findings
from mmnight.quoting import printable
from mmnight.visualization.report import frames, plots, summary

_MARK = '<!-- mmnight report -->'  # opens every file, so that no other is ever overwritten
_MARKDOWN_SYNTAX = re.compile(r'[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)')


def is_report(path: Path) -> bool:
    with path.open('rb') as file:
        return file.read(len(_MARK)) == _MARK.encode()


def to_html(findings: Findings) -> str:
    return _render('page.html', findings)


def to_markdown(findings: Findings) -> str:
    return _render('summary.md', findings)


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Names on the left, and figures on the right."""
    top, *body = (f'| {" | ".join(_escaped(printable(cell)) for cell in row)} |' for row in (header, *rows))
    return '\n'.join([top, '|:--|' + '--:|' * (len(header) - 1), *body])


def _escaped(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r'\\\g<0>', text)


def _render(template: str, findings: Findings) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name('templates')),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        finalize=_as_text if template.endswith('.html') else None,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(data_url=_data_url, markdown=_escaped)
    environment.globals.update(findings=findings, frames=frames, plots=plots, summary=summary, zip=zip)
    environment.globals.update(markdown_table=markdown_table)
    return f'{_MARK}\n{environment.get_template(template).render(version=__version__, resamples=RESAMPLES)}\n'


def _as_text(value: object) -> object:
    """Escaping leaves control codes in a name. What a template has rendered already is HTML, and stays."""
    return value if hasattr(value, '__html__') else printable(str(value))


def _data_url(content: bytes, media_type: str) -> str:
    return f'data:{media_type};base64,{base64.b64encode(content).decode()}'
