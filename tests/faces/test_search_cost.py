"""The search skips network passes that cannot change its answer."""

from contextlib import suppress
from itertools import pairwise
from unittest.mock import patch

import numpy as np

from app.errors import LarkfaceError
from app.faces.detector import Detector
from tests.images import compose_scene


def test_the_detector_never_gets_the_same_input_twice(finder, heads):
    for side in range(220, 290, 2):
        scene = compose_scene((side, side), (heads[0], 1, (side // 2 - 100, side // 2 - 120)))
        spy = patch.object(
            Detector, "detect_faces", autospec=True, side_effect=Detector.detect_faces
        )
        with spy as detect, suppress(LarkfaceError):
            finder.find_in(np.asarray(scene))
        inputs = [call.args[1] for call in detect.call_args_list]
        assert not any(np.array_equal(*pair) for pair in pairwise(inputs))
