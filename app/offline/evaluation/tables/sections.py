"""The sections of the table, which can be regenerated one at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from app.descriptors.deep import MOBILEFACENET, DeepModel
from app.errors import ConfigurationError
from app.faces.points import get_five_points
from app.matchers.lark_plus import LarkPlus
from app.matchers.registry import MATCHER_SPECS
from app.model_store.directory import compute_checksum, compute_fingerprint
from app.offline.datasets.pairs import VIEW_1_TEST, read_lfw_pairs
from app.offline.evaluation.protocols import evaluate_scores
from app.offline.evaluation.served import FaceSource, compute_pair_scores
from app.offline.evaluation.tables import lark
from app.offline.evaluation.tables.document import Row, format_accuracy
from app.offline.evaluation.tables.ksr import generate_ksr_rows
from app.offline.evaluation.tables.second_order import (
    View2Features,
    generate_embedding_rows,
    generate_sift_rows,
)
from app.offline.training.fitters import create_fitters


@dataclass(frozen=True)
class Inputs:
    source: FaceSource
    paths: dict[str, Path | None]
    """By the name of the command's option."""

    def __getitem__(self, option: str) -> Path:
        path = self.paths[option]
        if path is None:
            raise ConfigurationError(f"This needs --{option}, or a --section that does not use it.")
        return path


def _generate_deep_rows(source: FaceSource, lfw: Path, mobilefacenet: Path) -> Iterator[Row]:
    model = DeepModel(mobilefacenet, MOBILEFACENET)
    embedded = View2Features.extract(
        lfw,
        source,
        lambda face: model.embed(face.pixels, get_five_points(face.points)),
        "MobileFaceNet",
        compute_checksum(mobilefacenet),
    )
    yield from generate_embedding_rows(embedded, "`deep` with MobileFaceNet")


def _generate_lark_plus_rows(source: FaceSource, lfw: Path) -> Iterator[Row]:
    # The shipped projection has seen View 2's people. The network before it has not.
    describe = LarkPlus(source.model_dir).extract_features
    embedded = View2Features.extract(
        lfw, source, describe, "lark-plus features", _fingerprint_files(source, "lark-plus")
    )
    yield from generate_embedding_rows(embedded, "`lark-plus` network")


def _fingerprint_files(source: FaceSource, method: str) -> str:
    return compute_fingerprint(source.model_dir, MATCHER_SPECS[method].files)


def _generate_served_rows(source: FaceSource, lfw: Path) -> Iterator[Row]:
    pairs = read_lfw_pairs(lfw, lfw / VIEW_1_TEST)
    for name in create_fitters():
        matcher = MATCHER_SPECS[name].load(source.model_dir)
        templates = source.extract(
            pairs.photos, matcher.embed, name, _fingerprint_files(source, name)
        )
        accuracy = format_accuracy(
            evaluate_scores(compute_pair_scores(matcher, templates, pairs.pairing), pairs)
        )
        yield Row(f"`{name}`", project_mirror=accuracy)


# Each entry looks up its inputs at once and computes lazily, so a missing one is reported first.
SECTIONS: dict[str, Callable[[Inputs], Iterable[Row]]] = {
    "table-1": lambda inputs: lark.generate_table_1(inputs["lfw-a"]),
    "c-sweep": lambda inputs: lark.generate_c_sweep(inputs["lfw-a"]),
    "tables-3-5": lambda inputs: lark.generate_tables_3_and_5(inputs["lfw-a"]),
    "table-4": lambda inputs: lark.generate_table_4(inputs["lfw"]),
    "ksr": lambda inputs: generate_ksr_rows(inputs["lfw"], inputs["orl"], inputs.source),
    "second-order": lambda inputs: generate_sift_rows(inputs["lfw"], inputs.source),
    "deep": lambda inputs: _generate_deep_rows(
        inputs.source, inputs["lfw"], inputs["mobilefacenet"]
    ),
    "lark-plus": lambda inputs: _generate_lark_plus_rows(inputs.source, inputs["lfw"]),
    "served": lambda inputs: _generate_served_rows(inputs.source, inputs["lfw"]),
}
