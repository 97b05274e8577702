import logging
import os
import subprocess
import sys
from functools import partial
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from mmengine.logging import MMLogger
from mmengine.logging.logger import colored

from mmnight import apis
from mmnight.cli.commands import configs
from mmnight.cli.main import build_parser, main
from mmnight.cli.tables import print_table
from mmnight.errors import UserError
from mmnight.progress import progress_bar
from mmnight.quoting import printable, shell_command
from mmnight.visualization.report import plots
from tests.stored import write_data, write_run
from tests.support import write_json

CODES = {
    '\x1b]0;title\x07': r'\x1b]0;title\x07',
    '\x1b[31mred': r'\x1b[31mred',
    'a\x08b\x9b2j\u202e': r'a\x08b\x9b2j\u202e',
}


def words_of(line):
    done = subprocess.run(['bash', '-c', f"printf '%s\\0' {line}"], capture_output=True, check=True)
    return [os.fsdecode(word) for word in done.stdout.split(b'\0')[:-1]]


@pytest.mark.parametrize(('name', 'shown'), CODES.items())
def test_a_class_name_is_spelt_out_in_a_table(tmp_path, capsys, name, shown):
    frames = [{'name': 'a', 'labels': [{'category': name, 'box2d': dict(x1=0, y1=0, x2=1, y2=1)}]}]
    assert main(['inspect', str(write_json(tmp_path / 'labels.json', frames))]) == 0
    assert shown in capsys.readouterr().out


@pytest.mark.parametrize(('name', 'shown'), CODES.items())
def test_every_outlet_spells_out_a_name(tmp_path, capsys, monkeypatch, name, shown):
    def run(args):
        print(name)
        print(name, file=sys.stderr)
        logging.getLogger('mmnight.any').warning('%s', name)
        MMLogger('names', log_file=str(tmp_path / 'run.log')).info(f'pseudo_{name}: 100%')
        raise UserError(name)

    monkeypatch.setattr(configs, 'run', run)
    assert main(['configs']) == 1
    with pytest.raises(SystemExit):
        main(['configs', name])
    out, err = capsys.readouterr()
    assert [text.count(shown) for text in (out, err, (tmp_path / 'run.log').read_text())] == [2, 4, 1]


def test_our_own_colours_and_bars_are_kept(capsys, monkeypatch):
    def run(args):
        MMLogger('colours').warning('careful')
        print_table(['heading'], [['cell']])
        with progress_bar('\x1b[35mtitle', 1):
            print('\x1b[35mprinted')

    monkeypatch.setattr('mmengine.logging.logger.colored', partial(colored, force_color=True))
    monkeypatch.setenv('FORCE_COLOR', '1')
    monkeypatch.setenv('TERM', 'xterm')
    monkeypatch.setattr(configs, 'run', run)
    assert main(['configs']) == 0
    out, err = capsys.readouterr()
    assert '33mWARNING\x1b[0m' in out
    assert '\x1b[1mheading' in out
    assert '\x1b[?25l' in err  # the bar hides the cursor
    assert (out + err).count(r'\x1b') == (out + err).count(r'\x1b[35m') >= 2
    assert r'\x1b[35mprinted' in out + err


def test_other_scripts_are_left_as_they_are():
    assert printable(name := 'র\u200d্যাব 軽\u3000トラック') == name


def test_a_shell_reads_back_any_words():
    words = ['', 'a b', "it's", '$(false)', '~', '*', 'a\nb!', "\x1b[0m'\\7", 'caf\udce9', '车\t1']
    line = shell_command(words)
    assert line.isprintable()
    assert words_of(line) == words


@pytest.mark.parametrize('name', ['-x', "it's\x1b $HOME"])
def test_the_command_that_sample_prints_can_be_pasted(tmp_path, capsys, monkeypatch, name):
    monkeypatch.setattr(apis, 'sample', lambda *_, **__: SimpleNamespace(frames=1, boxes=1, drafts=tmp_path))
    assert main(['sample', f'--out={name}', f'--source={name}', '--', name]) == 0
    args = build_parser().parse_args(words_of(capsys.readouterr().out.splitlines()[-1])[1:])
    assert [os.path.normpath(path) for path in (*args.runs, args.target_val, args.source)] == [name] * 3


def test_a_plot_draws_names_as_text():
    svg = plots.strategies({'_first': (0, 1), r'$\oops$': (1, 2), 'a\x1b-->': (2, 3)}, r'$\x$', 'night')
    ElementTree.fromstring(svg)
    assert all(name in svg.decode() for name in ('_first', r'$\oops$', r'a\x1b', r'lost on $\x$'))


def test_a_report_holds_no_control_codes_and_takes_no_domain_for_a_loss(tmp_path):
    data = dict(lossy=write_data(tmp_path / 'data', ('a\x1b[2Jb', 'bus'), name='\x07{frame}.jpg'))
    runs = [write_run(tmp_path / f'\x9b{skill}', data, dict(lossy=skill)) for skill in (0.3, 0.9)]
    (runs[1] / '20200101_000000/vis_data/scalars.json').write_text(
        ''.join(f'{{"lossy/AP": 1, "lossy/AP50": 2, "step": {step}}}\n' for step in (1, 2))
    )
    report = apis.report(runs, out=tmp_path / 'report.html')
    page = report.html.read_text('utf-8')
    assert r'a\x1b[2Jb' in page
    assert not set('\x1b\x07\x9b') & set(page + report.markdown.read_text('utf-8'))
    assert [plot.title for plot in plots.training_curves(report.findings)] == ['lossy/AP', 'loss']
