"""The report's plots, as SVG. Titles and legends are left to the page, where they can wrap."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mmnight.evaluation.bootstrap import RECALLS
from mmnight.evaluation.comparison import Comparison, Estimate
from mmnight.evaluation.findings import Findings
from mmnight.evaluation.lineage import Group
from mmnight.quoting import printable

_BASELINE_COLOUR, _INK = '#7b8494', '#4a5261'
_COLOURS = ('#0072b2', '#e69f00', '#009e73', '#cc79a7', '#56b4e9', '#d55e00', '#6f4bb8', '#8c6d31', '#1b1f27')
_SMALL, _LARGE = (2.7, 2.1), (5.4, 3.4)  # inches
_STYLE: dict[Any, object] = {
    'svg.hashsalt': 'mmnight',  # the same plot gives the same bytes
    'text.parse_math': False,  # a name may hold dollar signs
    'text.usetex': False,
    'font.size': 9,
    'axes.grid': True,
    'axes.axisbelow': True,
    'axes.spines.top': False,
    'axes.spines.right': False,
    'axes.edgecolor': '#c5cad3',
    'axes.labelcolor': _INK,
    'grid.color': '#eceef2',
    'xtick.color': _INK,
    'ytick.color': _INK,
    'xtick.major.size': 0,
    'ytick.major.size': 0,
    'xtick.major.pad': 6,
    'lines.linewidth': 1.4,
}


class Plot(NamedTuple):
    title: str
    svg: bytes


def colour_of(group: Group, groups: Sequence[Group]) -> str:
    place = next(place for place, other in enumerate(groups) if other is group)
    return _COLOURS[(place - 1) % len(_COLOURS)] if place else _BASELINE_COLOUR


def trade_offs(findings: Findings) -> Iterator[Plot]:
    """For each target, its gain against the source's loss. Where the baseline has no score, the gain is from 0."""
    source = findings.domains.get(findings.source)
    if source is None or source.baseline is None:
        return
    for target in findings.domains.values():
        if target is not source:
            title = f'{target.name} (target) against {source.name} (source)'
            yield Plot(title, _svg(_LARGE, _draw_trade_off, source, target, findings.groups))


def strategies(points: Mapping[str, tuple[float, float]], source: str, target: str) -> bytes:
    """A plot that stands alone: by name, the AP50 lost on the source and that reached on the target."""
    return _svg((7, 4), _draw_strategies, points, source, target)


def precision_recall(domain: Comparison, groups: Sequence[Group]) -> Iterator[Plot]:
    """The mean over the classes, whose area is AP50, and then each class."""
    colours = [colour_of(entry.group, groups) for entry in domain.entries]
    means = [np.mean(list(entry.curves.values()), axis=0) for entry in domain.entries]
    yield Plot('mean of all classes', _svg(_SMALL, _draw_curves, means, colours))
    for name in domain.truth.box_counts():
        yield Plot(name, _svg(_SMALL, _draw_curves, [entry.curves[name] for entry in domain.entries], colours))


def training_curves(findings: Findings) -> Iterator[Plot]:
    """Each loss, and each domain's AP, that a run logged more than once. Every seed has a line."""
    logs = [(colour_of(group, findings.groups), run.scalars()) for group in findings.groups for run in group.runs]
    keys = {key for _, log in logs for key in log if len(log[key]) > 1}
    losses = sorted(key for key in keys if key.startswith('loss') and not key.endswith(('/AP', '/AP50')))
    for key in [*(f'{name}/AP' for name in findings.domains), *losses]:
        if key in keys:
            yield Plot(key, _svg(_SMALL, _draw_series, [(colour, log[key]) for colour, log in logs if key in log]))


def _svg(size: tuple[float, float], draw: Callable[..., None], *content: object) -> bytes:
    with matplotlib.rc_context(_STYLE):
        figure, file = Figure(size, layout='tight'), io.BytesIO()
        draw(figure.subplots(), *content)
        figure.savefig(file, format='svg', metadata=dict.fromkeys(('Date', 'Creator', 'Format', 'Type')))
    return file.getvalue()


def _draw_trade_off(axes: Axes, source: Comparison, target: Comparison, groups: Sequence[Group]) -> None:
    for line in (axes.axhline, axes.axvline):
        line(0, color=_BASELINE_COLOUR, linewidth=0.8)
    if target.baseline:
        axes.plot(0, 0, 'o', color=_BASELINE_COLOUR)
    for kept, gained in ((a, b) for a in source.others for b in target.others if a.group is b.group):
        x, y = _bar(kept.scores['AP']), _bar(gained.scores['AP'])
        colour = colour_of(kept.group, groups)
        axes.plot(x[1:], y[[0, 0]], x[[0, 0]], y[1:], color=colour, linewidth=1.1)
        axes.plot(x[0], y[0], 'o', color=colour, markeredgecolor='white', markersize=8, zorder=3)
    axes.margins(0.1)
    axes.set(xlabel='change in source AP', ylabel='change in target AP' if target.baseline else 'target AP')
    axes.locator_params(nbins=6)


def _draw_strategies(axes: Axes, points: Mapping[str, tuple[float, float]], source: str, target: str) -> None:
    for place, point in enumerate(points.values()):
        axes.plot(*point, 'o', color=_COLOURS[place % len(_COLOURS)], markersize=8)
    axes.margins(0.1)
    axes.set(xlabel=f'AP50 lost on {printable(source)}', ylabel=f'AP50 on {printable(target)}')
    names = [*map(printable, points)]  # given as a line's label, one that starts with an underscore would be left out
    axes.legend(axes.lines, names, loc='center left', bbox_to_anchor=(1, 0.5), frameon=False)


def _bar(estimate: Estimate) -> np.ndarray:
    """A point, then the two ends of its interval."""
    found = estimate.difference
    return np.array([found.change, found.low, found.high] if found else [estimate.mean] * 3)


def _draw_curves(axes: Axes, curves: Sequence[np.ndarray], colours: Sequence[str]) -> None:
    for curve, colour in zip(curves, colours, strict=True):
        axes.plot(RECALLS, curve, color=colour, clip_on=False, zorder=3)
    axes.set(xlim=(0, 1), ylim=(0, 1), xticks=(0, 0.5, 1), yticks=(0, 0.5, 1), xlabel='recall', ylabel='precision')


def _draw_series(axes: Axes, lines: Sequence[tuple[str, dict[int, float]]]) -> None:
    for colour, values in lines:
        axes.plot(list(values), list(values.values()), color=colour, marker='o' if len(values) < 10 else '', ms=3)
    axes.set(xlabel='iteration')
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(4))
