import html
import json
import os
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from mmnight import apis
from mmnight.cli.findings import print_findings
from tests.stored import write_data, write_run

CLASS, FILE, RUN = '<i>$\\car</i> 车', '<i>"&amp;', '<i>[red]*a*|_b_ `c`:car:\x1b'
SHOWN_RUN = RUN.replace('\x1b', '\\x1b')
CHROMIUM_FLAGS = (
    *('--headless', '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-sync'),
    *('--disable-background-networking', '--disable-component-update', '--dump-dom'),
)
MEASURE = """
onload = () => document.body.textContent = JSON.stringify([...document.querySelectorAll('iframe')].map(frame => {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    broken: all('img').filter(image => !image.naturalWidth).length,
    outside: all('[src]:not([src^="data:"]), [href]:not([href^="#"], [href^="data:"]), script, i').length,
    pictured: all('section:has(img)').map(section => section.id),
    rows: new Set(all('.frame')[0].querySelectorAll('img').values().map(image => image.offsetTop)).size,
    text: page.body.innerText,
  };
}));
"""


@pytest.fixture(scope='module')
def report(tmp_path_factory):
    """Every name in it would be markup somewhere."""
    home = tmp_path_factory.mktemp('report')
    data = dict.fromkeys(
        ['day', 'night'], write_data(home / 'data', (CLASS, 'bus', 'unseen'), name=FILE + '{frame}.jpg', rides=10)
    )
    skills = {'before': dict(day=0.9, night=0.3), RUN: dict(day=0.6, night=0.8)}
    runs = [write_run(home / name, data, skill) for name, skill in skills.items()]
    return apis.report(runs, out=home / 'report.html', max_drop={'day': 1})


def test_the_terminal_the_markdown_and_the_page_show_one_table_with_names_as_text(report, capsys, monkeypatch):
    monkeypatch.setenv('COLUMNS', '120')
    print_findings(report.findings)
    said = capsys.readouterr().out
    printed = [re.split(r'\s{3,}', line.strip()) for line in said.splitlines() if line.strip().startswith(SHOWN_RUN)]
    assert [row[-1] for row in printed] == ['worse', 'worse', 'better', 'better']
    assert '\x1b' not in said
    markdown = MarkdownIt().enable('table').render(report.markdown.read_text('utf-8'))
    for page in (markdown, report.html.read_text('utf-8')):
        cells = [re.findall(r'<t[dh]\b.*?>(.*?)</t[dh]>', row) for row in page.split('<tr>')]
        rows = [[html.unescape(re.sub('<.*?>', '', cell)) for cell in row] for row in cells]
        assert [row for row in rows if row[:1] == [SHOWN_RUN]] == printed
        assert '<i>' not in page


@pytest.mark.skipif(not shutil.which('chromium'), reason='needs chromium on PATH')
def test_the_page_stands_alone_and_fits_a_wide_and_a_narrow_browser(report, tmp_path):
    page = html.escape(report.html.read_text('utf-8'))
    frames = ''.join(f'<iframe width="{width}" srcdoc="{page}"></iframe>' for width in (1300, 360))
    (harness := tmp_path / 'harness.html').write_text(
        f'<meta charset="utf-8"><script>{MEASURE}</script>{frames}', 'utf-8'
    )
    as_root = ['--no-sandbox'] if hasattr(os, 'geteuid') and os.geteuid() == 0 else []
    command = ['chromium', *CHROMIUM_FLAGS, *as_root, f'--user-data-dir={tmp_path / "profile"}', harness.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding='utf-8', check=True, timeout=120).stdout
    wide, narrow = json.loads(html.unescape(re.search('<body>(.*)</body>', dom)[1]))
    assert (wide['rows'], narrow['rows']) == (1, 3)  # truth, before and after
    for seen in (wide, narrow):
        assert (seen['overflow'], seen['broken'], seen['outside']) == (0, 0, 0)
        assert seen['pictured'] == ['trade_off', 'frames', 'curves', 'training']
        assert all(name in seen['text'] for name in (CLASS, FILE, SHOWN_RUN))
