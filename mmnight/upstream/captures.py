"""OpenCV takes FFmpeg's options only from the environment, which all threads share."""

import os
import threading
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import cv2

_OPENING = threading.Lock()


def open_capture(path: Path, keyframes_only: bool) -> cv2.VideoCapture:
    options = {'OPENCV_FFMPEG_CAPTURE_OPTIONS': 'avdiscard;nonkey'} if keyframes_only else {}
    with _OPENING, patch.dict(os.environ, options) if options else nullcontext():
        return cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)  # a relative name could read as a protocol
