import pytest

from mmnight.datasets.drives import Recording, drives_of
from mmnight.datasets.rides import rides_of


@pytest.mark.parametrize(
    ('first', 'second', 'together'),
    [
        ('2023_0612_213045_001F.MP4', '2023_0612_213145_002R.MP4', True),
        ('Front/NO20230612-235945-000123F.MP4', 'Rear/NO20230613-000045-000124B.MP4', True),
        ('2023-06-12_21-30-45-front.mp4', '2023-06-12_21-33-45-left_repeater.mp4', True),
        ('230612_213045_001_FH.MP4', '230612_223045_002_FH.MP4', False),
        ('2023-06-12/213045.mp4', '2023-06-13/213045.mp4', False),
        ('10-03-2026_21-30-45.mp4', '10-03-2026_21-31-45.mp4', True),
        ('03-25-2026_21-30-45.mp4', '03-26-2026_21-31-45.mp4', False),
        ('1773178245.mp4', '1773178305000.mp4', True),
        ('F/FILE0010.MP4', 'R/FILE0010.MP4', True),
        ('MOVA0042.avi', 'MOVB0042.avi', True),
        ('route--3/fcamera.hevc', 'route--3/ecamera.hevc', True),
        ('clip0.mp4', 'small/clip0.mp4', True),
        ('front/0007.mov', 'rear/0007.mov', True),
        ('FILE0042F.MOV', 'FILE0042R.MOV', True),
        ('GH010123.MP4', 'GL020123.LRV', True),
        ('GH010123.MP4', 'GH010124.MP4', False),
        ('harbour_part1.mp4', 'harbour_part2.mp4', True),
        ('drive3_000.mp4', 'drive3_001.mp4', True),
        ('drive3_000.mp4', 'drive4_000.mp4', False),
        ('clip_0.mp4', 'clip_1.mp4', False),
        ('car 0/ride.mp4', 'car 1/ride.mp4', False),
    ],
)
def test_which_names_show_one_drive(first, second, together):
    assert len(drives_of([Recording(first, 20), Recording(second, 20)])) == 2 - together


def test_metadata_joins_files_unless_their_names_know_better():
    starts = dict(c=0, a=60, z=5000, b=120)
    assert sorted(drives_of([Recording(f'{n}.mp4', 60, 1.7e9 + at) for n, at in starts.items()])) == [[0, 1, 3], [2]]
    assert len(drives_of([Recording(f'2023061{day}_210000.mp4', 60, recorded=1.7e9) for day in range(3)])) == 3


def test_a_full_loop_runs_on_into_the_next_number():
    lengths = [60, 60.5, 31, 180, 12]
    assert sorted(drives_of([Recording(f'MOVI{n:04d}.avi', s) for n, s in enumerate(lengths)])) == [[0, 1, 2], [3, 4]]


def test_a_report_resamples_the_videos_of_a_drive_together():
    names = [f'Front__20230612_{time}00F.mp4-000060.jpg' for time in (2130, 2131, 2330)]
    assert rides_of(names).tolist() == [0, 0, 1]
