import io
import os

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from mmnight import apis
from mmnight.datasets import images, integrity
from mmnight.datasets.images import DamagedImageError, read_image
from tests.videos import picture

SCENE = picture(0, (400, 300))


def jpeg(mode='RGB', **options):
    Image.fromarray(SCENE).convert(mode).save(file := io.BytesIO(), 'JPEG', quality=95, **options)
    return file.getvalue()


def turned():
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    return exif


def before_scan(content, extra):
    return content.replace(b'\xff\xda', extra + b'\xff\xda', 1)


def with_zeros_in_its_scan_header(content):
    """Samsung's phones write this, and libjpeg warns of invalid SOS parameters."""
    return content.replace(b'\x11\x00\x3f\x00', b'\x11\x00\x00\x00', 1)


@pytest.mark.parametrize(
    ('mode', 'suffix'),
    [
        *((mode, '.png') for mode in ('1', 'L', 'LA', 'P', 'RGB', 'RGBA')),
        *((mode, '.tif') for mode in ('1', 'L', 'P', 'RGB', 'RGBA', 'CMYK')),
        *((mode, '.bmp') for mode in ('1', 'L', 'P', 'RGB', 'RGBA')),
        *((mode, '.webp') for mode in ('RGB', 'RGBA')),
        *((mode, '.jpg') for mode in ('L', 'RGB', 'CMYK')),
    ],
)
def test_8_bit_images_are_as_opencv_gives_them(tmp_path, mode, suffix):
    Image.fromarray(SCENE[:30, :40] // 4).convert(mode).save(path := str(tmp_path / f'a{suffix}'), exif=turned())
    assert np.array_equal(read_image(path), cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR))


@pytest.mark.parametrize(
    ('name', 'dtype', 'low', 'step'),
    [
        ('a.png', np.uint16, 7000, 7),
        ('a.tif', np.uint16, 7000, 7),
        ('a.tif', np.int16, -500, 7),
        ('a.tif', np.int32, 100_000, 7),
        ('a.tif', np.float32, -10, 0.25),
    ],
)
def test_a_deep_image_is_stretched_over_its_own_range_whatever_a_few_pixels_say(tmp_path, name, dtype, low, step):
    levels = np.tile(np.arange(256).clip(5, 250), (40, 1))
    frame = (low + step * levels).astype(dtype)
    frame[0, :2] = (np.nan, np.inf) if dtype == np.float32 else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    cv2.imwrite(str(tmp_path / name), frame)
    expected = ((levels - 5) / 245 * 255).round()
    expected[0, :2] = 0, 255
    assert np.array_equal(read_image(str(tmp_path / name)), np.dstack([expected] * 3))


def test_a_deep_image_keeps_its_colours_and_a_flat_one_is_black(tmp_path):
    frame = np.full((20, 20, 3), (1000, 1400, 2020), np.uint16)
    cv2.imwrite(str(tmp_path / 'colour.png'), frame), cv2.imwrite(str(tmp_path / 'flat.png'), frame[..., 0])
    assert (read_image(str(tmp_path / 'colour.png')) == (0, 100, 255)).all()
    assert not read_image(str(tmp_path / 'flat.png')).any()


@pytest.mark.parametrize('options', [{}, dict(progressive=True), dict(optimize=True), dict(restart_marker_rows=1)])
@pytest.mark.parametrize(
    'damage',
    [
        lambda whole: whole[:8192] + bytes(4096) + whole[12288:],
        lambda whole: whole[:8192] + b'\xff' * 4096 + whole[12288:],
        lambda whole: whole[:8192] + whole[12288:],
        lambda whole: whole[:12288],
        lambda whole: whole[:12288] + b'\xff\xd9',
    ],
)
def test_a_jpeg_that_is_damaged_inside_is_refused(tmp_path, options, damage):
    (tmp_path / 'a.jpg').write_bytes(damage(jpeg(**options)))
    with pytest.raises(DamagedImageError, match=r'a\.jpg'):
        read_image(str(tmp_path / 'a.jpg'))


@pytest.mark.parametrize(
    'content',
    [
        lambda: jpeg(progressive=True),
        lambda: jpeg(restart_marker_blocks=1, subsampling=1),
        lambda: jpeg(exif=b'Exif\0\0II*\0\x08\0\0\0\0\0\xff\xff\xff\xff'),
        lambda: jpeg() + b"a maker's trailer" + jpeg()[:5000],
        lambda: jpeg() + bytes(5000),
        lambda: jpeg()[:-2] + bytes(500) + b'\xff\xd9',
        lambda: jpeg()[:-2] + b'\x12\x34\x56\xff\xd9',
        lambda: jpeg().replace(b'JFIF\0\1', b'JFIF\0\2'),
        lambda: before_scan(jpeg(), b'\0\0\0'),
        lambda: with_zeros_in_its_scan_header(jpeg()),
    ],
)
def test_a_cameras_quirks_are_not_damage(tmp_path, content):
    (tmp_path / 'a.jpg').write_bytes(content())
    assert np.abs(read_image(str(tmp_path / 'a.jpg'))[..., ::-1] - SCENE.astype(int)).mean() < 10


def test_inspect_counts_damage_and_checks_a_whole_file_once(tmp_path, monkeypatch):
    whole, png = jpeg(), cv2.imencode('.png', SCENE)[1].tobytes()
    zeroed = whole[:8192] + bytes(4096) + whole[12288:]
    for name, content in {'a.jpg': whole, 'b.jpg': zeroed, 'c.png': png[:5000], 'd.png': png}.items():
        (tmp_path / name).write_bytes(content)
    check, checked = images.is_whole_jpeg, []
    monkeypatch.setattr(images, 'is_whole_jpeg', lambda content: checked.append(content) or check(content))
    monkeypatch.setattr(integrity, '_SETTLED_SECONDS', -1)

    def unreadable():
        integrity._ledger.cache_clear()  # as in a new process
        return apis.inspect(tmp_path)['splits']['train']['problems']['unreadable_image']

    assert unreadable() == unreadable() == 2
    read_image(str(tmp_path / 'a.jpg'))
    assert checked.count(whole) == 1
    (tmp_path / 'a.jpg').write_bytes(zeroed)
    os.utime(tmp_path / 'a.jpg', (0, 0))
    assert unreadable() == 3
