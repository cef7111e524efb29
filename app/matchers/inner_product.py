"""Scores as plain inner products, for vector databases."""

from app.arrays import Floats
from app.matchers.method import Method
from app.matchers.registry import MATCHER_SPECS


def has_offset_scorer(method: Method) -> bool:
    """Whether `method` scores with `compute_offset_scores`: a cosine less the mean offset."""
    return MATCHER_SPECS[method.name].is_inner_product


def build_search_vectors(template: Floats) -> tuple[list[float], list[float]]:
    """The probe vector and the reference vector of a template of an offset scorer.

    The product of one face's probe vector with another's reference vector is their score.
    """
    *direction, offset = template.tolist()
    return [*direction, -offset / 2, 1.0], [*direction, 1.0, -offset / 2]
