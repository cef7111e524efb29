"""The global second-order method of Hua et al., with logistic regression, over dense SIFT."""

from pathlib import Path

from app.arrays import Floats
from app.matchers.block_matcher import BlockMatcher

SECOND_ORDER_FILE = "second-order.npz"


class SecondOrder(BlockMatcher):
    """The log-odds of a genuine pair are, up to scale and bias, -|La - Lb|^2 / 2.

    That is La . Lb less half of each squared length, which goes into the score offset.
    """

    def __init__(self, model_dir: Path) -> None:
        super().__init__(model_dir / SECOND_ORDER_FILE)
        self._factor: Floats = self._parameters["factor"]

    def _transform_vector(self, vector: Floats) -> Floats:
        return self._factor @ vector

    def _compute_offset(self, vector: Floats, residuals: Floats) -> float:
        return super()._compute_offset(vector, residuals) + float(vector @ vector) - 1
