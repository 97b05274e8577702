"""What `inspect` found, in the terminal."""

from collections.abc import Mapping
from typing import Any

from mmnight.cli.tables import cell, print_table


def print_inspection(report: Mapping[str, Any]) -> None:
    splits = report['splits']
    rows = [[key, *(split[key] for split in splits.values())] for key in ('images', 'ignored')]
    rows[1][0] = 'ignore regions'
    for section, prefix in (('timeofday', 'time of day'), ('boxes', 'boxes'), ('problems', 'problem')):
        counts = [split.get(section, {}) for split in splits.values()]
        names = dict.fromkeys(name for count in counts for name in count)
        rows += [[f'{prefix}: {name}', *(count.get(name, 0) for count in counts)] for name in names]
    print(f'Format: {report["format"]}. Labels: {report["release"] or "none"}.')
    print_table(['', *splits], rows)
    if 'videos' in report:
        _print_videos(report['videos'])
    for reason, files in report['examples'].items():
        count = f'Unused, {report["unused"][reason]} ' if reason in report['unused'] else 'Problem, '
        print(f'{count}{reason}: {", ".join(map(repr, files))}')
    if not any(split['problems'] for split in splits.values()):
        print('No problems found.')


def _print_videos(videos: Mapping[str, Any]) -> None:
    rows = {
        'hours': f'{videos["hours"]:.2f}',
        'seconds between frames': f'{videos["every"]:g}',
        'frames kept': videos['frames'],
        'near-duplicates dropped': videos['near_duplicates'],
        'brightness of 255: p10, median, p90': ', '.join(map(cell, videos['brightness'].values())),
        'cache, in MB': videos['megabytes'],
    }
    print_table(['videos', str(videos['videos'])], [*rows.items(), *(('unreadable', v) for v in videos['unreadable'])])
