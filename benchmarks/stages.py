"""The time of each stage for one photo, in process."""

import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from timeit import timeit
from typing import Any
from unittest.mock import patch

from threadpoolctl import threadpool_limits

from app.errors import LarkfaceError
from app.model_store.loading import Models

STAGES = {
    "decode": "app.imaging.baseline_jpeg.BaselineJpegRaster._decode_rows",
    "detect": "app.faces.detector.Detector.detect_faces",
    "landmarks": "app.faces.landmarks.Landmarker.fit_landmarks",
    "quality": "app.faces.pose.assess_quality",
    "warp, LARK and pooling": "app.matchers.lark_plus.compute_pooled_maps",
    "negative set": "app.matchers.lark_plus.append_score_offset",
    "features": "app.matchers.lark_plus.FeatureExtractor.describe",
}


def _wrap_with_timer(
    function: Callable[..., Any], name: str, seconds_by_stage: dict[str, float]
) -> Callable[..., Any]:
    def run_timed(*arguments: Any) -> Any:
        start = time.perf_counter()
        result = function(*arguments)
        seconds_by_stage[name] += time.perf_counter() - start
        return result

    return run_timed


@threadpool_limits.wrap(1)
def main(photos: list[bytes]) -> None:
    models = Models.load()
    face = models.finder.find(photos[0], "center")
    templates = {name: m.matcher.embed(face)[None] for name, m in models.methods.items()}
    seconds_by_stage: dict[str, float] = defaultdict(float)
    with ExitStack() as stack:
        for name, target in STAGES.items():
            patcher = patch(target)
            stack.enter_context(
                patch(target, _wrap_with_timer(patcher.get_original()[0], name, seconds_by_stage))
            )
        start = time.perf_counter()
        for photo in photos:
            with suppress(LarkfaceError):
                models.get_method().matcher.embed(models.finder.find(photo))
        total = time.perf_counter() - start
    seconds_by_stage["network"] = (
        seconds_by_stage.pop("features") - seconds_by_stage["warp, LARK and pooling"]
    )
    seconds_by_stage["the rest"] = total - sum(seconds_by_stage.values())
    print("\n| stage | ms a photo |\n| --- | ---: |")
    for name, seconds in seconds_by_stage.items():
        print(f"| {name} | {1000 * seconds / len(photos):.2f} |")

    print("\n| method | ms to score two templates |\n| --- | ---: |")
    for name, template in templates.items():
        score = models.methods[name].matcher.compute_scores
        print(f"| {name} | {timeit(lambda: score(template, template), number=1000):.3f} |")  # noqa: B023
