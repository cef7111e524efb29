"""Every method that can be served. A new method is one entry here."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from app.matchers.deep import DEEP_INPUT_FILE, DEEP_MODEL_FILE, DEEP_NEGATIVES_FILE, Deep
from app.matchers.lark_paper import FUSION_FILE, KSR_FILE, MCS_FILE, OSS_FILE, Fusion, Ksr, Mcs, Oss
from app.matchers.lark_plus import LARK_PLUS_FILE, LARK_PLUS_NETWORK_FILE, LarkPlus
from app.matchers.method import Matcher
from app.matchers.second_order import SECOND_ORDER_FILE, SecondOrder
from app.matchers.thresholds import DEFAULT_FMR

DEFAULT_METHOD = "lark-plus"
PAPER_METHOD_FMR = 0.01
"""At `DEFAULT_FMR`, these methods accept fewer than half of genuine pairs."""


@dataclass(frozen=True)
class MatcherSpec:
    summary: str
    files: tuple[str, ...]
    """The files in the model directory that shape its templates and scores."""
    load: Callable[[Path], Matcher]
    default_fmr: float = DEFAULT_FMR
    is_inner_product: bool = True
    """Whether the matcher scores with `compute_offset_scores`."""
    embedding_end: int = -1
    """Where a template's description of the face ends. Its score offset follows."""


MATCHER_SPECS: dict[str, MatcherSpec] = {
    "lark-plus": MatcherSpec(
        "Pooled LARK and gradients, a learned projection, and a cosine against a negative set.",
        (LARK_PLUS_NETWORK_FILE, LARK_PLUS_FILE),
        LarkPlus,
    ),
    "mcs": MatcherSpec(
        "Binary-like LARK and gradients in a learned space, compared by matrix cosine similarity.",
        (MCS_FILE,),
        Mcs,
        PAPER_METHOD_FMR,
    ),
    "oss": MatcherSpec(
        "Binary-like LARK and gradients in a learned space, compared by one-shot similarity.",
        (OSS_FILE,),
        Oss,
        PAPER_METHOD_FMR,
        is_inner_product=False,
    ),
    "second-order": MatcherSpec(
        "Dense SIFT in a learned space, with a classifier of second-order face pairs.",
        (SECOND_ORDER_FILE,),
        SecondOrder,
        PAPER_METHOD_FMR,
    ),
    "fusion": MatcherSpec(
        "MCS and OSS scores over LARK, SIFT, LBP and TPLBP, into a linear SVM.",
        (FUSION_FILE,),
        Fusion,
        PAPER_METHOD_FMR,
        is_inner_product=False,
    ),
    "ksr": MatcherSpec(
        "Binary-like LARK and gradients, projected by kernel spectral regression.",
        (KSR_FILE,),
        Ksr,
        PAPER_METHOD_FMR,
    ),
    "deep": MatcherSpec(
        "The cosine of an installed deep model's embeddings, against a negative set.",
        (DEEP_MODEL_FILE, DEEP_INPUT_FILE, DEEP_NEGATIVES_FILE),
        Deep,
    ),
}
