"""The audit's measurements as Markdown, line by line as they finish."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from app.model_store.loading import Models
from app.offline.augmentation.degradations import Degradation
from app.offline.augmentation.unseen_conditions import UNSEEN_CONDITIONS
from app.offline.calibration import strata
from app.offline.calibration.rates import compute_match_rate
from app.offline.datasets import splits
from app.offline.datasets.landmark_labels import measure_landmark_error
from app.offline.datasets.morph import generate_morphs
from app.offline.evaluation import audit_gallery
from app.offline.evaluation.audit import Audit
from app.offline.evaluation.audit_view2 import measure_view2

IMPOSTORS_PER_VARIANT, GENUINE_PER_VARIANT = 100, 25
PHOTOS_PER_SUBJECT_IN_CONDITIONS = 3
LOW_RATES = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
MORPH_SIZES, MORPH_COUNT = (1, 2, 4, 16), 280
SUBJECT_SIZES = (1, 10, 100)


def _format_table(header: list[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    yield f"\n| {' | '.join(header)} |"
    yield "| --- |" + " ---: |" * (len(header) - 1)
    for row in rows:
        yield f"| {' | '.join(map(str, row))} |"


def _format_rate(rate: float | None, decimals: int = 1) -> str:
    return "" if rate is None else f"{rate:.{decimals}%}"


class AuditReport:
    def __init__(
        self,
        model_dir: Path,
        method: str | None,
        fmr: float | None,
        lfw: Path,
        orl: Path,
        fairface: Path,
    ) -> None:
        models = Models.load(model_dir)
        self._model_dir, self._lfw, self._fairface = model_dir, lfw, fairface
        self._finder, self._method = models.finder, models.get_method(method)
        self._fmr = fmr = self._method.default_fmr if fmr is None else fmr
        self._threshold = self._method.calibration.get_threshold(fmr)
        self._audit = Audit(self._finder, self._method, fmr)
        self._photos = {
            "LFW": splits.list_lfw_reporting(lfw),
            "ORL": splits.list_subject_photos(orl, "ORL"),
            "FairFace": splits.list_fairface_reporting(fairface),
        }
        self._found = {name: self._audit.find_samples(each) for name, each in self._photos.items()}
        self._plain = {name: self._audit.embed_samples(each) for name, each in self._found.items()}

    def generate_lines(self, landmarks: bool) -> Iterator[str]:
        method = self._method
        yield f"{method.name} {method.model}: threshold {self._threshold:.4f} at fmr {self._fmr:g}"
        yield from self._report_groups()
        yield from self._report_low_rates()
        yield from self._report_search()
        yield from self._report_enrolment()
        yield from self._report_morphs()
        yield from self._report_conditions("condition", strata.CONDITIONS)
        yield from self._report_conditions("unforeseen condition", UNSEEN_CONDITIONS)
        yield ""
        if landmarks:
            error = measure_landmark_error(self._finder, self._photos["LFW"])
            yield f"- Landmarks on LFW: {error:.2%} of the eye distance from their labels"
        if method.name == "lark-plus":
            result = measure_view2(self._model_dir, self._lfw, self._fairface)
            yield f"- LFW View 2: {result.mean:.2%} ± {result.standard_error:.2%}"

    def _report_groups(self) -> Iterator[str]:
        yield from _format_table(
            ["group", "photos", "passed", "false matches", "genuine matched"],
            (
                (
                    r.name,
                    r.photo_count,
                    f"{r.passed:.1%}",
                    f"{r.fmr:.3%}",
                    _format_rate(r.genuine_matched),
                )
                for name, photos in self._photos.items()
                for r in self._audit.measure_groups(photos, self._plain[name])
            ),
        )
        peers = self._audit.measure_peers(self._plain["FairFace"])
        rows = ((row.name, row.photo_count, f"{row.fmr:.3%}") for row in peers)
        yield from _format_table(["peers", "photos", "false matches"], rows)

    def _report_low_rates(self) -> Iterator[str]:
        """The check of the fitted tail: counted false matches beside the nominal rate."""
        genuine, impostor = self._audit.score_pairs(strata.pair_within([self._plain["LFW"]]))
        groups = self._plain["FairFace"].split_by_group().values()
        within_groups = self._audit.score_pairs(strata.pair_within(groups))[1]
        header = [f"LFW, of {len(impostor)}", f"within FairFace groups, of {len(within_groups)}"]
        thresholds = {rate: self._method.calibration.get_threshold(rate) for rate in LOW_RATES}
        yield from _format_table(
            ["fmr", "threshold", *header, "LFW genuine matched"],
            (
                (
                    f"{rate:g}",
                    f"{threshold:.3f}",
                    *(np.sum(scores >= threshold) for scores in (impostor, within_groups)),
                    f"{compute_match_rate(genuine, threshold):.1%}",
                )
                for rate, threshold in thresholds.items()
            ),
        )

    def _report_search(self) -> Iterator[str]:
        fairface = self._plain["FairFace"]
        distractors = fairface.templates[self._method.name]
        yield from _format_table(
            ["faces searched", "enrolled people named", "false alarms"],
            (
                audit_gallery.measure_search(self._method, self._plain["LFW"], each, self._fmr)
                for each in (distractors[:0], distractors)
            ),
        )
        yield from _format_table(
            ["impostor's group", "false alarms among all groups", "among that group alone"],
            audit_gallery.measure_false_alarms(self._method, fairface, self._fmr),
        )

    def _report_enrolment(self) -> Iterator[str]:
        yield from _format_table(
            ["the subject's faces", "own photos that join", "impostors who join"],
            (
                (
                    size,
                    *audit_gallery.measure_enrolment_check(self._method, self._plain["LFW"], size),
                )
                for size in SUBJECT_SIZES
            ),
        )
        rates = {size: self._audit.measure_enrolled(self._found["ORL"], size) for size in (1, 3)}
        rows = ((size, f"{fnmr:.2%}", f"{fmr:.3%}") for size, (fnmr, fmr) in rates.items())
        yield from _format_table(["ORL, faces enrolled", "FNMR", "FMR"], rows)

    def _report_morphs(self) -> Iterator[str]:
        """Averages from half of FairFace, against their own group in the other half."""
        rng, fairface = np.random.default_rng(0), self._plain["FairFace"]
        donors = fairface.samples[::2]
        sources = {sample.source for sample in donors}
        others = fairface.select(lambda sample: sample.source not in sources).split_by_group()

        def measure_morphs(size: int) -> tuple[int, str, str]:
            morphs = list(generate_morphs(self._finder, donors, size, MORPH_COUNT, rng))
            block = self._audit.embed_samples(morphs)
            pairs = [(each, others[group]) for group, each in block.split_by_group().items()]
            rate = compute_match_rate(self._audit.score_pairs(pairs)[1], self._threshold)
            return size, f"{len(block.samples) / MORPH_COUNT:.1%}", f"{rate:.3%}"

        header = ["faces averaged", "passed", "false matches"]
        yield from _format_table(header, map(measure_morphs, MORPH_SIZES))

    def _report_conditions(
        self, title: str, degradations: Mapping[str, Degradation]
    ) -> Iterator[str]:
        """False matches on FairFace, and genuine matches on LFW."""
        photos = splits.limit_per_subject(self._photos["LFW"], PHOTOS_PER_SUBJECT_IN_CONDITIONS)
        sources = {str(photo.path) for photo in photos}
        repeated = {sample.subject for sample in self._found["LFW"] if sample.source not in sources}
        labelled = self._plain["LFW"].select(
            lambda s: s.source in sources and s.subject in repeated
        )
        impostors = self._audit.measure_conditions(
            self._plain["FairFace"], degradations, IMPOSTORS_PER_VARIANT
        )
        genuine = list(self._audit.measure_conditions(labelled, degradations, GENUINE_PER_VARIANT))
        yield from _format_table(
            [title, "passed", "false matches, both", "with a plain photo", "genuine matched"],
            (
                (
                    row.name,
                    f"{row.passed:.1%}",
                    f"{row.fmr:.3%}",
                    _format_rate(row.mixed_fmr, 3),
                    _format_rate(other.genuine_matched),
                )
                for row, other in zip(impostors, genuine, strict=True)
            ),
        )
