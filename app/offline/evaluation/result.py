"""The figures of one evaluation. The terminal, the JSON file and the report all show these."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from app.arrays import Floats
from app.matchers.method import Method
from app.offline.calibration import rates
from app.offline.datasets.pairs import PairList
from app.offline.evaluation.extraction import Refusal
from app.text import escape_unprintable

FIXED_FMRS = (0.1, 0.01, 0.001, 0.0001)


class RefusedPhoto(BaseModel):
    photo: str
    code: str
    detail: str


class Rates(BaseModel):
    fmr: float
    fnmr: float


class ServedPoint(Rates):
    """The rates measured at the threshold that the service uses by default."""

    promised_fmr: float
    threshold: float
    false_matches: int
    false_non_matches: int
    fmr_upper_bound: float
    """Over the impostor pairs that were compared: a refused pair is no evidence of a low FMR."""
    fnmr_upper_bound: float


class Result(BaseModel):
    name: str
    photos: int
    genuine_pairs: int
    impostor_pairs: int
    refused_pairs: int
    """Counted in every rate as non-matches."""
    accuracy: float
    standard_error: float
    auc: float
    eer: float
    fnmr_at_fmr: list[Rates]
    """Only at rates that one false match among these pairs would not exceed."""
    served: ServedPoint | None
    refused_photos: list[RefusedPhoto]

    def format_figures(self) -> dict[str, str]:
        """The formatted figures, by heading."""
        figures = {
            "Photos refused": f"{len(self.refused_photos):,} of {self.photos:,}",
            "Genuine pairs": f"{self.genuine_pairs:,}",
            "Impostor pairs": f"{self.impostor_pairs:,}",
            "Pairs with a refused photo": f"{self.refused_pairs:,}",
            "Accuracy": f"{self.accuracy:.2%} ± {100 * self.standard_error:.2f}",
            "AUC": f"{self.auc:.4f}",
            "EER": f"{self.eer:.2%}",
        }
        figures |= {f"FNMR at FMR {point.fmr:g}": f"{point.fnmr:.2%}" for point in self.fnmr_at_fmr}
        if served := self.served:
            figures["Served threshold: promised FMR"] = _format_rate(served.promised_fmr)
            fmr = served.false_matches, self.impostor_pairs, served.fmr_upper_bound
            fnmr = served.false_non_matches, self.genuine_pairs, served.fnmr_upper_bound
            for name, (count, pair_count, bound) in (("FMR", fmr), ("FNMR", fnmr)):
                figures[f"{name} at the served threshold"] = (
                    f"{count:,} of {pair_count:,} ({_format_rate(count / pair_count)})"
                )
                figures[f"{name}, {rates.CONFIDENCE:.0%} upper bound"] = _format_rate(bound)
        return figures


def _format_rate(rate: float) -> str:
    """Three significant digits, so that no rate above zero is shown as zero."""
    return f"{100 * rate:.3g}%"


class Results(BaseModel):
    data: str
    notes: list[str]
    results: list[Result]

    def build_table(self) -> list[list[str]]:
        """A header row, then a row per figure with a column per result."""
        figures = [result.format_figures() for result in self.results]
        rows = [[heading, *(each[heading] for each in figures)] for heading in figures[0]]
        return [["", *(result.name for result in self.results)], *rows]

    def list_refused_photos(self) -> list[RefusedPhoto]:
        """The refused photos of all results, without duplicates."""
        refused = {each.photo: each for result in self.results for each in result.refused_photos}
        return list(refused.values())


@dataclass(frozen=True)
class Evaluation:
    result: Result
    genuine: Floats
    impostor: Floats


def _measure_served_point(genuine: Floats, impostor: Floats, method: Method) -> ServedPoint:
    threshold = method.calibration.get_threshold(method.default_fmr)
    false_matches = rates.count_matches(impostor, threshold)
    false_non_matches = len(genuine) - rates.count_matches(genuine, threshold)
    compared_impostor_count = int(np.sum(impostor != rates.REFUSED))
    return ServedPoint(
        promised_fmr=method.default_fmr,
        threshold=threshold,
        fmr=false_matches / len(impostor),
        fnmr=false_non_matches / len(genuine),
        false_matches=false_matches,
        false_non_matches=false_non_matches,
        fmr_upper_bound=rates.compute_upper_bound(false_matches, compared_impostor_count),
        fnmr_upper_bound=rates.compute_upper_bound(false_non_matches, len(genuine)),
    )


def summarise_evaluation(
    name: str,
    pairs: PairList,
    scores: Floats,
    accuracy: rates.Accuracy,
    refusals: dict[int, Refusal],
    method: Method | None = None,
) -> Evaluation:
    genuine, impostor = scores[pairs.same], scores[~pairs.same]
    curve = rates.compute_error_curve(genuine, impostor)
    served = _measure_served_point(genuine, impostor, method) if method else None
    result = Result(
        name=name,
        photos=len(pairs.photos),
        genuine_pairs=len(genuine),
        impostor_pairs=len(impostor),
        refused_pairs=int(np.sum(scores == rates.REFUSED)),
        accuracy=accuracy.mean,
        standard_error=accuracy.standard_error,
        auc=rates.compute_roc_area(curve),
        eer=rates.compute_equal_error_rate(curve),
        fnmr_at_fmr=[
            Rates(fmr=fmr, fnmr=rates.interpolate_fnmr(curve, fmr))
            for fmr in FIXED_FMRS
            if fmr * len(impostor) >= 1
        ],
        served=served,
        refused_photos=[
            RefusedPhoto(photo=escape_unprintable(pairs.photos[index]), code=code, detail=detail)
            for index, (code, detail) in refusals.items()
        ],
    )
    return Evaluation(result, genuine, impostor)
