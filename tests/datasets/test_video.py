import os
import re
from datetime import UTC, datetime
from fractions import Fraction

import av
import numpy as np
import pytest

from mmnight.datasets.clips import sampled_clip
from mmnight.datasets.images import resize, stretch_to_8_bits
from mmnight.datasets.video import DamagedVideoError, Video, container, is_video
from mmnight.visualization.files import video_file
from tests.videos import encode, join, picture, remove, zero

OPEN_GOP = dict(options={'x264-params': 'open-gop=1'})


def read(frames):
    """The frames, by number and time, and the damage that was named after them."""
    found = {}
    try:
        for number, time, image in frames:
            found[number, round(time, 3)] = image.tobytes()
    except DamagedVideoError as error:
        return found, error.damage
    return found, ''


def stamps(frames):
    return [(frame.number, round(frame.time, 3)) for frame in frames]


def steady(numbers):
    return [(number, number / 10) for number in numbers]


@pytest.mark.parametrize(
    ('name', 'how', 'every', 'numbers'),
    [
        ('a.mp4', dict(gop=12), 2, [0, 24, 48, 60, 84]),
        ('a.mkv', dict(gop=12), 2, [0, 24, 48, 60, 84]),
        ('a.ts', dict(gop=12), 2, [0, 24, 48, 60, 84]),
        ('a.mp4', dict(gop=12, codec='libx265'), 2, [0, 24, 48, 60, 84]),
        ('a.avi', dict(gop=12, codec='mpeg4'), 2, [0, 24, 48, 60, 84]),
        ('a.mp4', dict(gop=21), 2, [0, 21, 42, 63, 84]),
        ('a.mp4', dict(gop=12), 0.5, range(0, 90, 5)),
        ('a.mp4', dict(gop=250), 2, range(0, 90, 20)),
        ('a.mkv', dict(gop=250, fps=Fraction(30000, 1001)), 0.5, range(0, 90, 15)),
        ('a.mp4', dict(gop=12, **OPEN_GOP), 1.1, range(0, 90, 11)),
        ('a.mp4', dict(gop=12, **OPEN_GOP), 2, range(0, 90, 20)),
        ('a.avi', dict(gop=12), 2, range(0, 90, 20)),
        ('a.h264', dict(gop=12, fps=25), 0.8, range(0, 90, 20)),
    ],
)
def test_sampling_takes_the_frames_that_stored_runs_name(tmp_path, name, how, every, numbers):
    """The numbers are those that release 0.5.0 took: keyframes where they are close enough, else a span's first."""
    video = Video.open(encode(tmp_path / name, 90, **how))
    (whole, damage), (sampled, _) = read(video.frames()), read(video.sampled(every))
    assert ([number for number, _ in sampled], len(whole), damage) == (list(numbers), 90, '')
    assert sampled.items() <= whole.items()
    with av.open(video.path) as plain:
        assert list(whole.values()) == [f.to_ndarray(format='bgr24').tobytes() for f in plain.decode(video=0)]


def test_where_keyframes_turn_out_too_far_apart_the_rest_is_sampled_without_them(tmp_path):
    pieces = encode(tmp_path / '1.ts', 20, gop=4), encode(tmp_path / '2.ts', 20, gop=100)
    assert stamps(Video.open(join(tmp_path / 'a.ts', *pieces)).sampled(0.5)) == steady([0, 8, 12, 16, 20, 25, 30, 35])


@pytest.mark.parametrize(
    ('suffix', 'how', 'starts'),
    [
        ('.ts', {}, [0, 0, 0]),
        ('.ts', {}, [0, 2, 4]),
        ('.ts', {}, [5000, 100, 9000]),
        ('.ts', dict(sound=2), [0, 0, 0]),
        ('.ts', dict(codec='libx265'), [0, 0, 0]),
        ('.m2ts', OPEN_GOP, [0, 0, 0]),
        ('.ts', dict(codec='mpeg2video'), [0, 0, 0]),
        ('.h264', {}, [0, 0, 0]),
    ],
)
def test_joined_pieces_follow_one_another(tmp_path, suffix, how, starts):
    pieces = [encode(tmp_path / f'{n}{suffix}', 20, start=start + 1, **how) for n, start in enumerate(starts)]
    video = Video.open(join(tmp_path / f'all{suffix}', *pieces))
    assert stamps(video.frames()) == steady(range(60))
    assert video.seconds == Video.open(video.path).seconds == pytest.approx(6)
    clip = sampled_clip(video, 2 * 10 / video.fps)
    assert (len(clip.frames) + clip.duplicates, clip.broken) == (3, False)


def test_a_joined_piece_on_another_track_is_not_lost_in_silence(tmp_path):
    pieces = [encode(tmp_path / f'{pid}.ts', 20, muxing=dict(mpegts_start_pid=pid)) for pid in ('256', '300')]
    assert read(Video.open(join(tmp_path / 'a.ts', *pieces)).frames())[1].startswith('breaks off')


def test_a_clip_that_was_trimmed_without_encoding_is_healthy(tmp_path):
    whole = encode(tmp_path / 'whole.mp4', 40, gop=100)
    with av.open(whole) as source, av.open(tmp_path / 'trimmed.mp4', 'w') as trimmed:
        stream = trimmed.add_stream_from_template(source.streams[0])
        for packet in source.demux():
            if packet.size:  # the muxer hides what comes before 0 behind an edit list
                shift = round(1.7 / packet.time_base)
                packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, stream
                trimmed.mux(packet)
    video = Video.open(tmp_path / 'trimmed.mp4')
    frames, damage = read(video.frames())
    assert (list(frames), damage) == (steady(range(23)), '')
    assert list(frames.values()) == list(read(Video.open(whole).frames())[0].values())[17:]
    assert stamps(video.sampled(1)) == steady([0, 10, 20])


def test_a_stream_that_starts_between_keyframes_starts_at_the_next(tmp_path):
    path = encode(tmp_path / 'a.ts', 30)
    path.write_bytes(path.read_bytes()[188 * 20 :])
    assert stamps(Video.open(path).frames()) == steady(range(20))


@pytest.mark.parametrize(
    ('name', 'how', 'damage'),
    [
        ('a.ts', {}, zero),
        ('a.ts', {}, remove),
        ('a.ts', dict(gop=1), zero),
        ('a.ts', dict(codec='libx265'), zero),
        ('a.mp4', {}, zero),
        ('a.mp4', OPEN_GOP, zero),
        ('a.mkv', dict(size=(160, 120)), zero),
        ('a.avi', {}, zero),
        ('a.avi', dict(codec='mjpeg'), zero),
    ],
)
def test_a_hole_is_named_and_later_frames_keep_their_numbers_and_times(tmp_path, name, how, damage):
    whole, _ = read(Video.open(encode(tmp_path / name, 100, **how)).frames())
    video = Video.open(damage(tmp_path / name, 0.42, 0.62))
    frames, named = read(video.frames())
    assert frames.items() <= whole.items()
    lost = sorted(time for _, time in whole.keys() - frames.keys())
    assert 3 <= lost[0] < lost[-1] < 7.5
    start, end = map(float, re.fullmatch(r'is damaged from (\S+) s to (\S+) s', named).groups())
    assert (start, end) == pytest.approx((lost[0], lost[-1] + 0.1), abs=0.11)
    clip = sampled_clip(video, 1)
    assert clip.broken and clip.damage.startswith('is damaged from')
    assert set(zip(clip.frames, clip.times, strict=True)) <= frames.keys()
    assert stamps(video.thumbnails(16)) == list(frames)


@pytest.mark.parametrize('name', ['a.ts', 'a.m2ts', 'a.mp4', 'a.mkv', 'a.avi', 'a.flv'])
@pytest.mark.parametrize('damage', [remove, zero])
def test_a_file_that_breaks_off_is_named_and_gives_what_it_has(tmp_path, name, damage):
    whole, _ = read(Video.open(encode(tmp_path / name, 60, size=(160, 120), options=dict(bf='0'))).frames())
    video = Video.open(damage(tmp_path / name, 0.55, 1))
    frames, named = read(video.frames())
    assert 25 < len(frames) < 40
    assert list(frames.items())[:-1] == list(whole.items())[: len(frames) - 1]
    assert re.fullmatch(r'breaks off at [23]\.\d s', named)
    assert read(video.sampled(1))[1].startswith('breaks off')


@pytest.mark.parametrize(('name', 'muxing'), [('a.mp4', {}), ('a.mkv', {}), ('a.ts', {}), ('a.ts', dict(muxrate='1M'))])
def test_a_varying_rate_is_sampled_by_time_and_a_pause_is_no_damage(tmp_path, name, muxing):
    times = [n / 20 for n in range(40)] + [2 + n / 2 for n in range(4)] + [8 + n / 10 for n in range(11)]
    video = Video.open(encode(tmp_path / name, times=times, gop=100, muxing=muxing))
    assert stamps(video.frames()) == list(enumerate(times))
    assert stamps(video.sampled(1)) == [(0, 0), (20, 1), (40, 2), (42, 3), (44, 8), (54, 9)]


def test_each_frame_has_its_own_size(tmp_path):
    pieces = encode(tmp_path / '1.ts', 3), encode(tmp_path / '2.ts', 3, size=(192, 96))
    video = Video.open(join(tmp_path / 'a.ts', *pieces))
    assert [frame.image.shape for frame in video.frames()] == [(64, 96, 3)] * 3 + [(96, 192, 3)] * 3
    assert [frame.image.shape for frame in video.thumbnails(24)] == [(16, 24, 3)] * 3 + [(12, 24, 3)] * 3


@pytest.mark.parametrize('turns', [1, 2, 3])
def test_rotated_video_is_upright(tmp_path, turns):
    video = Video.open(encode(tmp_path / 'a.mp4', 1, rotation=90 * turns))
    (frame,), (small,), upright = video.frames(), video.thumbnails(32), np.rot90(picture(0), turns)
    assert video.size == upright.shape[1::-1]
    assert np.abs(frame.image - upright.astype(int)).mean() < 20
    assert np.abs(small.image - resize(upright.copy(), *small.image.shape[1::-1]).astype(int)).mean() < 20


@pytest.mark.parametrize('name', ['a.mp4', 'a.mkv', 'a.ts', 'a.3gp', 'a.flv', 'a.lrv'])
def test_sound_may_come_first_and_outlast_the_picture(tmp_path, name):
    assert is_video(name.upper())
    assert stamps(Video.open(encode(tmp_path / name, 10, sound=5)).frames()) == steady(range(10))


@pytest.mark.parametrize('name', [os.fsdecode(b'caf\xe9.mp4'), 'concat:a|b.mp4', 'pipe:0.mp4', '%03d ?#.mp4', '-.mp4'])
def test_an_odd_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    path = encode(tmp_path / 'a.mp4', 3).rename(name)
    assert sampled_clip(Video.open(path), 2).frames == [0]


@pytest.mark.parametrize(
    'text',
    [
        'ffconcat version 1.0\nfile other.ts\n',
        '#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n',
        '',
    ],
)
def test_a_file_cannot_make_ffmpeg_open_another(tmp_path, text):
    encode(tmp_path / 'other.ts', 10)
    for name in ('list.mp4', 'list.m3u8'):
        (tmp_path / name).write_text(text)
        with pytest.raises(DamagedVideoError, match='cannot be read as a video'):
            Video.open(tmp_path / name)


def test_huge_frames_are_refused(tmp_path, monkeypatch):
    path = encode(tmp_path / 'a.mp4', 1)
    monkeypatch.setattr(container, 'MOST_PIXELS', 1000)
    with pytest.raises(DamagedVideoError, match='over the limit'):
        Video.open(path)


@pytest.mark.parametrize(
    ('clock', 'recorded'),
    [
        ('2024-05-06T07:08:09Z', datetime(2024, 5, 6, 7, 8, 9, tzinfo=UTC).timestamp()),
        ('1970-01-01T00:10:00Z', None),
        (None, None),
    ],
)
def test_the_time_of_recording_is_known_if_the_clock_was_set(tmp_path, clock, recorded):
    metadata = dict(creation_time=clock) if clock else {}
    assert Video.open(encode(tmp_path / 'a.mp4', 1, metadata=metadata)).recorded == recorded


def test_thermal_video_is_stretched_like_thermal_images(tmp_path):
    levels = np.random.default_rng(0).integers(7000, 8500, (64, 96), np.uint16)
    with av.open(tmp_path / 'a.mkv', 'w') as output:
        stream = output.add_stream('ffv1', 10)
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = 96, 64, 'gray16le'
        output.mux(stream.encode(av.VideoFrame.from_ndarray(levels, 'gray16le')) + stream.encode())
    (frame,) = Video.open(tmp_path / 'a.mkv').frames()
    assert np.array_equal(frame.image, stretch_to_8_bits(levels))


def test_a_video_that_is_being_written_plays_up_to_the_last_second(tmp_path):
    with video_file(tmp_path / 'a.mp4', 10) as add_frame:
        for number in range(25):
            add_frame(picture(number, (95, 63)))
        assert stamps(Video.open(tmp_path / 'a.mp4').frames()) == steady(range(20))
    video = Video.open(tmp_path / 'a.mp4')
    assert (video.fps, video.seconds, video.size, video.drawn) == (10, 2.5, (96, 64), False)
    assert np.abs(next(video.frames()).image[:63, :95] - picture(0, (95, 63)).astype(int)).mean() < 20
