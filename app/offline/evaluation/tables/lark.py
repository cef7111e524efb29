"""Seo and Milanfar's Tables 1, 3, 4 and 5 and their sweep over c, on View 2."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from app.matchers.scoring.mcs import compute_mcs_scores
from app.offline.datasets.pairs import VIEW_2, read_lfw_pairs
from app.offline.evaluation.extraction import PhotoFeatures
from app.offline.evaluation.protocols import (
    CroppedLfw,
    FoldScores,
    Outcome,
    evaluate_scores,
    split_lark_parts,
)
from app.offline.evaluation.tables.document import Row, format_accuracy

_PAPER_BY_WINDOW = {3: "69.33", 5: "70.52", 7: "72.32", 9: "72.23", 11: "72.38"}
_PAPER_BY_PATCH = {3: "72.28", 5: "72.18", 9: "71.63", 11: "71.25"}
_PAPER_BY_C = {10: "", 20: "", 40: "", 80: "72.23", 160: ""}
_PAPER_TABLE_3 = {
    # L2, MCS and OSS, each without and with the mirror.
    "lark": ("LARK", "65.81 66.28 68.25 71.26 75.81 76.38"),
    "lark_logistic": ("LARK + logistic", "70.98 73.23 71.08 73.30 76.45 78.90"),
    "lbp": ("LBP", "67.86 68.33 67.98 71.00 74.48 75.65"),
    "lbp_sqrt": ("LBP + sqrt", "68.53 69.08 68.18 67.61 74.41 76.05"),
    "tplbp": ("TPLBP", "68.28 68.98 68.35 71.66 74.70 77.08"),
    "tplbp_sqrt": ("TPLBP + sqrt", "68.78 69.38 67.76 68.60 74.58 76.10"),
    "sift": ("SIFT", "71.01 71.30 70.65 71.26 73.13 73.20"),
    "sift_sqrt": ("SIFT + sqrt", "71.05 71.08 70.96 71.30 76.40 78.20"),
}


def _load_view_2(directory: Path) -> CroppedLfw:
    return CroppedLfw(directory, read_lfw_pairs(directory, directory / VIEW_2))


def _make_mcs_row(
    title: str, lfw: CroppedLfw, parts: PhotoFeatures, paper: str, mirrored: str
) -> Row:
    return Row(
        title,
        paper,
        format_accuracy(lfw.evaluate_mcs(parts, False)),
        mirrored,
        format_accuracy(lfw.evaluate_mcs(parts)),
    )


def _make_oss_row(
    title: str, lfw: CroppedLfw, scores: FoldScores, paper: str, mirrored: str
) -> Row:
    direct, all_three = (lfw.evaluate_svm([fold[:count] for fold in scores]) for count in (1, 3))
    return Row(title, paper, format_accuracy(direct), mirrored, format_accuracy(all_three))


def _evaluate_l2(lfw: CroppedLfw, parts: PhotoFeatures, mirror: bool) -> Outcome:
    pairing = lfw.pairs.pairing
    squares = np.vecdot(parts.values, parts.values).sum(axis=1)
    scores = 2 * compute_mcs_scores(parts.values, pairing, mirror) - np.add(
        *pairing.select_sides(squares)
    )
    return evaluate_scores(parts.mark_refused(scores, pairing), lfw.pairs)


def generate_table_1(lfw_a: Path) -> Iterator[Row]:
    lfw = _load_view_2(lfw_a)
    settings = {(window, 7): paper for window, paper in _PAPER_BY_WINDOW.items()}
    settings |= {(7, patch): paper for patch, paper in _PAPER_BY_PATCH.items()}
    for (window, patch), paper in settings.items():
        parts = split_lark_parts(*lfw.extract_lark_maps(window, patch))
        yield _make_mcs_row(f"MCS, window {window}, patch {patch}", lfw, parts, "", paper)


def generate_c_sweep(lfw_a: Path) -> Iterator[Row]:
    lfw = _load_view_2(lfw_a)
    maps, basis = lfw.extract_lark_maps()
    for c, paper in _PAPER_BY_C.items():
        yield _make_mcs_row(f"MCS, c = {c}", lfw, split_lark_parts(maps, basis, c), "", paper)


def generate_tables_3_and_5(lfw_a: Path) -> Iterator[Row]:
    lfw = _load_view_2(lfw_a)
    score_groups = []
    for name, parts in lfw.extract_descriptors():
        title, paper_figures = _PAPER_TABLE_3[name]
        paper = paper_figures.split()
        plain, mirrored = (
            format_accuracy(_evaluate_l2(lfw, parts, mirror)) for mirror in (False, True)
        )
        yield Row(f"{title}, L2", paper[0], plain, paper[1], mirrored)
        yield _make_mcs_row(f"{title}, MCS", lfw, parts, *paper[2:4])
        score_groups.append(lfw.score_fusion_descriptor(name, parts))
        yield _make_oss_row(f"{title}, OSS", lfw, score_groups[-1], *paper[4:])
    yield Row(
        "14 scores fused", "", "", "85.10 ± 0.59", format_accuracy(lfw.evaluate_svm(*score_groups))
    )


def generate_table_4(original: Path) -> Iterator[Row]:
    """The aligned half of this table repeats Table 3."""
    lfw = _load_view_2(original)
    parts = split_lark_parts(*lfw.extract_lark_maps())
    title = "LARK + logistic on unaligned LFW"
    yield _make_mcs_row(f"{title}, MCS", lfw, parts, "66.65", "68.35")
    yield _make_oss_row(f"{title}, OSS", lfw, lfw.score_against_negatives(parts), "70.97", "71.96")
