"""Small videos as cameras and tools write them, and ways to damage them."""

from fractions import Fraction

import av
import cv2
import numpy as np

MILLISECOND = Fraction(1, 1000)


def picture(number, size=(96, 64)):
    """A scene that pans by a pixel a frame, so that the encoder predicts it and no two frames are alike."""
    scene = np.random.default_rng(0).integers(0, 256, (16, 24, 3), np.uint8)
    return np.roll(cv2.resize(scene, size), number, axis=1)


def encode(path, count=0, *, fps=10, times=None, gop=10, size=(96, 64), codec='libx264', start=0, **extras):
    """`count` frames at `fps`, or frames at these `times`, with the clock at `start`.

    Extras are the encoder's `options`, the muxer's `muxing` and `metadata`, a `rotation`, and seconds of `sound`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    tick = 1 / Fraction(fps) if times is None else MILLISECOND
    stamps = range(count) if times is None else [round(time / tick) for time in times]
    muxing = dict(movflags='faststart') if path.suffix == '.mp4' else extras.get('muxing', {})
    with av.open(path, 'w', dict(lrv='mp4').get(path.suffix[1:]), container_options=muxing) as container:
        container.metadata.update(extras.get('metadata', {}))
        sound = container.add_stream('aac', 8000, layout='mono') if 'sound' in extras else None
        stream = container.add_stream(
            codec, fps, _OPTIONS.get(codec, {}) | dict(g=str(gop)) | extras.get('options', {})
        )
        stream.cctx.width, stream.cctx.height = size
        stream.cctx.time_base, stream.cctx.thread_count = tick, 1
        stream.cctx.pix_fmt = 'yuvj420p' if codec == 'mjpeg' else 'yuv420p'
        if 'rotation' in extras:
            stream.set_display_rotation(extras['rotation'])
        for number, stamp in enumerate(stamps):
            frame = av.VideoFrame.from_ndarray(picture(number, size), 'bgr24')
            frame.pts, frame.time_base = stamp + round(start / tick), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, extras['sound'] * 8000), np.float32), 'fltp', 'mono')
            silence.sample_rate, silence.pts = 8000, start * 8000
            container.mux(sound.encode(silence) + sound.encode())
    return path


_OPTIONS = {
    'libx264': {'preset': 'veryfast', 'crf': '10', 'sc_threshold': '0', 'b_strategy': '0'},
    'libx265': {'preset': 'ultrafast', 'crf': '10', 'x265-params': 'log-level=none:pools=none:scenecut=0'},
}


def join(path, *pieces):
    path.write_bytes(b''.join(piece.read_bytes() for piece in pieces))
    return path


def zero(path, start, end):
    """Blank the bytes between these shares of a file."""
    content = path.read_bytes()
    start, end = int(start * len(content)), int(end * len(content))
    path.write_bytes(content[:start] + bytes(end - start) + content[end:])
    return path


def remove(path, start, end):
    content = path.read_bytes()
    path.write_bytes(content[: int(start * len(content))] + content[int(end * len(content)) :])
    return path
