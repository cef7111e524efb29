"""What one would otherwise deploy on a CPU, behind plain FastAPI.

    python benchmarks/peers.py PORT plain|strengthened YUNET.onnx MOBILEFACENET.onnx
    python benchmarks/peers.py PORT dlib

It imports nothing from larkface, so that dlib can run in its own environment. The peers check no
limits, quality or second face, and keep no metrics or logs: all of that favours them.
"""

import io
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import uvicorn
from fastapi import FastAPI, HTTPException, UploadFile
from PIL import Image

type Embed = Callable[[bytes], np.ndarray]

DETECTION_SIDES = (160, 480)
"""The strengthened peer tries the second only if the first finds no face."""
MIN_OVERVIEW_SIDE = 360
FIVE_POINTS = np.array(
    [(38.29, 51.70), (73.53, 51.50), (56.03, 71.74), (41.55, 92.37), (70.73, 92.20)], np.float32
)
CROP_EYE_DISTANCE = FIVE_POINTS[1, 0] - FIVE_POINTS[0, 0]
MEAN, DEVIATION = np.float32([(123.675, 116.28, 103.53), (58.395, 57.12, 57.375)])


def choose_reduction(max_factor: float) -> int:
    """The largest of libjpeg's reductions, 1, 2, 4 or 8, that is at most `max_factor`."""
    return 1 << min(int(math.log2(max(max_factor, 1))), 3)


def load_aligner(yunet_path: Path, is_reduced: bool) -> Embed:
    """A function from an image file to MobileFaceNet's input for its largest face.

    With `is_reduced`, a JPEG is decoded at the coarsest scale that leaves MIN_OVERVIEW_SIDE, and
    again only if the face then has less than half the resolution of the network's input.
    """
    import cv2

    cv2.setNumThreads(1)
    detector = cv2.FaceDetectorYN.create(str(yunet_path), "", (160, 160), 0.6)
    flags = {
        1: cv2.IMREAD_COLOR,
        2: cv2.IMREAD_REDUCED_COLOR_2,
        4: cv2.IMREAD_REDUCED_COLOR_4,
        8: cv2.IMREAD_REDUCED_COLOR_8,
    }

    def detect_points(photo: np.ndarray) -> np.ndarray:
        for side in DETECTION_SIDES[: 1 + is_reduced]:
            scale = side / max(photo.shape)
            small = cv2.resize(photo, None, fx=scale, fy=scale)
            detector.setInputSize(small.shape[1::-1])
            if (faces := detector.detect(small)[1]) is not None:
                return max(faces, key=lambda face: face[2] * face[3])[4:14].reshape(5, 2) / scale
        raise HTTPException(422, "no face")

    def align_face(data: bytes) -> np.ndarray:
        buffer, reduction = np.frombuffer(data, np.uint8), 1
        # A small file is not worth the time to parse its header.
        if is_reduced and len(data) > 50_000:
            reduction = choose_reduction(min(Image.open(io.BytesIO(data)).size) / MIN_OVERVIEW_SIDE)
        photo = cv2.imdecode(buffer, flags[reduction])
        points = detect_points(photo)
        resolution = math.dist(*points[:2]) / CROP_EYE_DISTANCE
        if reduction > 1 and resolution < 0.5:
            finer = choose_reduction(reduction * resolution)
            photo, points = cv2.imdecode(buffer, flags[finer]), points * (reduction / finer)
        to_crop, _ = cv2.estimateAffinePartial2D(points, FIVE_POINTS, method=cv2.LMEDS)
        crop = cv2.cvtColor(cv2.warpAffine(photo, to_crop, (112, 112)), cv2.COLOR_BGR2RGB)
        return ((crop - MEAN) / DEVIATION).transpose(2, 0, 1)[None]

    return align_face


def load_network(path: Path) -> Callable[[np.ndarray], np.ndarray]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    name = session.get_inputs()[0].name
    return lambda crop: session.run(None, {name: crop})[0][0]


def load_deep_peer(yunet_path: Path, network_path: Path, is_reduced: bool) -> Embed:
    align_face, run_network = load_aligner(yunet_path, is_reduced), load_network(network_path)
    return lambda data: run_network(align_face(data))


def load_dlib_peer() -> Embed:
    import face_recognition

    def embed_photo(data: bytes) -> np.ndarray:
        found = face_recognition.face_encodings(face_recognition.load_image_file(io.BytesIO(data)))
        if not found:
            raise HTTPException(422, "no face")
        return found[0]

    return embed_photo


def compute_cosine(first: np.ndarray, second: np.ndarray) -> float:
    return float(first @ second / np.linalg.norm(first) / np.linalg.norm(second))


def create_app(embed_photo: Embed) -> FastAPI:
    app = FastAPI()

    @app.get("/readyz")
    def get_readiness() -> dict[str, bool]:
        return {"ready": True}

    @app.post("/verify")
    def verify_photos(image: UploadFile, reference: UploadFile) -> dict[str, float]:
        first, second = embed_photo(image.file.read()), embed_photo(reference.file.read())
        return {"score": compute_cosine(first, second)}

    return app


if __name__ == "__main__":
    port, kind, *paths = sys.argv[1:]
    is_reduced = kind == "strengthened"
    peer = load_dlib_peer() if kind == "dlib" else load_deep_peer(*map(Path, paths), is_reduced)
    uvicorn.run(create_app(peer), port=int(port), log_level="warning", timeout_keep_alive=600)
