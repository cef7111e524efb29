"""Compiling the kernels, or loading them from the cache, before the first request."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from app.errors import NoFace
from app.faces.align import MEAN_SHAPE
from app.faces.crop import encode_face_crop
from app.faces.face import Face, Quality
from app.faces.same_photo import is_same_photo
from app.gallery.quantisation import compute_score_bounds, quantise_templates
from app.imaging.geometry import Box
from app.matchers.method import Method
from app.model_store.loading import Models


def warm_up_models(models: Models, methods: Iterable[Method]) -> None:
    """Run the face finder and each of `methods` once. Other methods load on first use."""
    noise = np.random.default_rng(0).integers(0, 256, (112, 96, 3), np.uint8)
    with suppress(NoFace):
        models.finder.find_in(noise)
    # No face ships with the models, but landmarks are fitted to any face crop.
    synthetic = Face(noise, MEAN_SHAPE, np.eye(2, 3), Box(0, 0, 96, 112), Quality(0, (), (), {}))
    face = models.finder.find_in_crop(encode_face_crop(synthetic))
    is_same_photo(face, face)
    for method in methods:
        template = method.matcher.embed(face)[None].copy()
        method.matcher.compute_scores(template, template)
        compute_score_bounds(template[0], *quantise_templates(template))


if __name__ == "__main__":
    # The image's build and a server's first start run this, to compile the kernels.
    shipped_models = Models.load()
    warm_up_models(shipped_models, shipped_models.methods.values())
