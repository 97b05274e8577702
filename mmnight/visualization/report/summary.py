"""The tables and sentences that the terminal, the Markdown and the HTML share. It imports nothing heavy."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from mmnight.quoting import printable

if TYPE_CHECKING:
    from mmnight.evaluation.comparison import Comparison, Entry
    from mmnight.evaluation.evidence import Evidence
    from mmnight.evaluation.findings import DropCheck, Findings
    from mmnight.evaluation.stages import Stages

NOT_ACCURACY = 'Detections are not accuracy: more may be more mistakes. `mmnight sample` picks frames to label.'
NO_BOXES = 'its labels have no boxes, so there are no scores. If they were made from drafts, export them again.'


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def all_tables(findings: Findings) -> Iterator[Table]:
    for domain in findings.domains.values():
        yield from tables(domain)
    if findings.stages:
        yield matrix(findings.stages)
    yield from (counts(found, findings.source) for found in findings.evidence)


def matrix(stages: Stages) -> Table:
    def cell(points: float | None, form: str = '{:z.2f}') -> str:
        return '' if points is None else form.format(points)

    rows = [
        [
            printable(row.name),
            *(cell(row.scores.get(name), '{:z.2f}' if name in row.learnt else '({:.2f})') for name in stages.domains),
            *map(cell, (row.average, row.forgetting)),
        ]
        for row in stages.rows
    ]
    return Table(['AP50 after', *map(printable, stages.domains), 'average', 'forgetting'], rows)


def counts(found: Evidence, source: str) -> Table:
    sides = [found.baseline, *found.others]
    columns = [found.source_rates, *(side.per_frame(found.frames) for side in sides)]
    header = [f'{found.name}: detections a frame', f'{source} labels', *(side.group.name for side in sides)]
    rows = [[printable(name), *(f'{own.get(name, 0):.2f}' for own in columns)] for name in found.frames.classes]
    return Table([*map(printable, header)], rows)


def tables(domain: Comparison) -> list[Table]:
    """One for each metric, with a row for each of the domain's entries."""
    return [
        Table(
            [printable(domain.name), metric, 'change', '95% interval', 'verdict'],
            [_row(domain, entry, metric) for entry in domain.entries],
        )
        for metric in domain.entries[0].scores
    ]


def _row(domain: Comparison, entry: Entry, metric: str) -> list[str]:
    estimate = entry.scores[metric]
    score = estimate.describe(2)
    if (found := estimate.difference) is None:
        return [printable(entry.group.name), score, '', '', 'baseline' if domain.baseline else 'no baseline']
    interval = f'{found.low:+z.2f} to {found.high:+z.2f}'
    return [printable(entry.group.name), score, f'{found.change:+z.2f}', interval, found.conclusion]


def notes(findings: Findings) -> list[str]:
    """What a reader must know to weigh the tables."""
    return [printable(note) for note in _notes(findings)]


def _notes(findings: Findings) -> Iterator[str]:
    for name, domain in findings.domains.items():
        yield from (f'{name}: {note}' for note in _domain_notes(domain))
    for name in findings.unlabelled:
        yield f'{name}: {NO_BOXES}' if name in findings.boxless else f'{name}: no labels, so no scores.'
    if findings.evidence:
        yield NOT_ACCURACY
    if any(len(group.runs) > 1 for group in findings.groups):
        yield '± is the standard deviation between seeds, which widens the intervals.'
    if any(len(group.runs) == 1 for group in findings.groups):
        yield 'With one seed, a verdict is about those weights: training again may give another.'


def _domain_notes(domain: Comparison) -> Iterator[str]:
    from mmnight.evaluation import sufficiency  # it needs numpy, and `--help` does not

    images, rides = len(domain.truth), sufficiency.count_rides(domain.truth)
    if (uncorrected := domain.uncorrected) and uncorrected.unfinished:
        yield (
            f'the labels look unfinished: {uncorrected.description}. Scores against them mean little, so there is no '
            'verdict. Correct those frames, or remove them from the label file.'
        )
    elif uncorrected:
        yield f'{uncorrected.description}. A verdict must also hold without them. Remove any that nobody has checked.'
    if domain.baseline is None:
        yield f'{images:,} images. The baseline has no scores here, so there are no changes.'
        return
    kind = 'rides' if domain.units == rides else 'blocks of alike neighbours'
    units = f'{images:,} images' if domain.units == images else f'{domain.units:,} {kind} ({images:,} images)'
    yield f'the intervals resample {units}.'
    common = f'{sufficiency.FEWEST_BOXES} boxes on {sufficiency.FEWEST_RIDES} rides'
    if shortage := sufficiency.shortage(domain.truth):
        yield (
            f'{shortage} for a verdict, which takes {sufficiency.FEWEST_IMAGES} images and a class with {common}. '
            f'Images: {images:,}. Rides: {rides:,}. Boxes: {sum(domain.truth.box_counts().values()):,}. Label more.'
        )
    elif domain.rare:
        yield f'a verdict must also hold without the rare classes, which lack {common}: {", ".join(domain.rare)}.'


def describe_check(check: DropCheck) -> str:
    if check.withheld:
        return printable(
            f'Failed: with {check.withheld}, nothing rules out that {check.group} loses over {check.allowed:g} AP on '
            f'{check.domain}.'
        )
    outcome, claim = ('Passed', 'rules out') if check.passed else ('Failed', 'does not rule out')
    return printable(
        f'{outcome}: the interval of {check.group} {claim} a loss of over {check.allowed:g} AP on {check.domain}. '
        f'Its lower end is {check.low:+z.2f}.'
    )
