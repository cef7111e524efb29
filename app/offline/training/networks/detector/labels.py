"""Model-labelled face boxes from YuNet (Wu, Peng and Yu), through OpenCV."""

from pathlib import Path

import cv2
import numpy as np

from app.arrays import Floats, Pixels

MIN_SCORE = 0.35
_MIN_LEVEL_SIDE = 48
_PADDING = 16
_MAX_OVERLAP = 0.3


class YuNetLabeller:
    def __init__(self, model_path: Path) -> None:
        self._detector = cv2.FaceDetectorYN.create(str(model_path), "", (32, 32), MIN_SCORE)

    def label_faces(self, pixels: Pixels) -> Floats:
        """A row per face: centre x and y, width, height, clockwise angle in radians, score.

        YuNet finds faces of about 10 to 300 pixels, so it also runs at scales of 1/3, 1/9, ...
        """
        level_rows: list[Floats] = []
        level = np.ascontiguousarray(pixels[..., ::-1])
        while not level_rows or min(level.shape[:2]) >= _MIN_LEVEL_SIDE:
            level_rows.append(self._detect_rows(level, len(pixels) / len(level)))
            level = np.asarray(
                cv2.resize(level, None, None, 1 / 3, 1 / 3, cv2.INTER_AREA), np.uint8
            )
        rows = np.concatenate(level_rows)
        kept_indices = cv2.dnn.NMSBoxes(rows[:, :4].tolist(), rows[:, 14].tolist(), 0, _MAX_OVERLAP)
        rows = rows[np.array(kept_indices, int)]
        left_eye, right_eye, _, left_mouth, right_mouth = (rows[:, 4:14:2] + 1j * rows[:, 5:14:2]).T
        # In profile the eye line is short, and the eyes-to-mouth vector dominates the sum.
        down = (left_mouth + right_mouth - left_eye - right_eye) / 2
        angles = np.angle(right_eye - left_eye - 1j * down)
        return np.column_stack([rows[:, :2] + rows[:, 2:4] / 2, rows[:, 2:4], angles, rows[:, 14]])

    def _detect_rows(self, bgr: Pixels, scale: float) -> Floats:
        padded = np.pad(bgr, ((_PADDING, _PADDING), (_PADDING, _PADDING), (0, 0)))
        self._detector.setInputSize(padded.shape[1::-1])
        detected = self._detector.detect(padded)[1]
        rows = np.asarray([] if detected is None else detected, np.float32).reshape(-1, 15)
        rows[:, :2] -= _PADDING
        rows[:, 4:14] -= _PADDING
        rows[:, :14] *= scale
        return rows
