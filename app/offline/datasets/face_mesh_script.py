# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["mediapipe==0.10.14"]
# ///
"""Label photos with MediaPipe Face Mesh: `face_mesh_script.py PATHS.txt OUT.npy`.

MediaPipe requires older libraries than the project does, so this file runs in a separate
environment and imports nothing from the project. The output has shape (photos, 478, 3), in pixels,
with NaN where no face was found.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from mediapipe.python.solutions.face_mesh import FaceMesh

MESH_POINTS = 478
# Face Mesh's own detector misses faces that fill the frame.
PADDING = 0.2


def label_photos(list_path: Path, output_path: Path) -> None:
    paths = list_path.read_text(encoding="utf-8").splitlines()
    meshes = np.full((len(paths), MESH_POINTS, 3), np.nan, np.float32)
    labeller = FaceMesh(
        static_image_mode=True, max_num_faces=3, refine_landmarks=True, min_detection_confidence=0.3
    )
    for index, path in enumerate(paths):
        photo = np.asarray(cv2.imread(path))[:, :, ::-1]
        padding = round(PADDING * max(photo.shape))
        padded = np.pad(photo, ((padding, padding), (padding, padding), (0, 0)))
        height, width = padded.shape[:2]
        detections = labeller.process(padded).multi_face_landmarks
        if detections:
            faces = np.array([[(p.x, p.y, p.z) for p in face.landmark] for face in detections])
            central = np.abs(faces[:, :, :2].mean(axis=1) - 0.5).sum(axis=1).argmin()
            meshes[index] = faces[central] * (width, height, width) - (padding, padding, 0)
    np.save(output_path, meshes)


if __name__ == "__main__":
    label_photos(Path(sys.argv[1]), Path(sys.argv[2]))
