"""A model directory, loaded: the face finder and every calibrated method."""

from dataclasses import dataclass
from pathlib import Path

from app.errors import InvalidRequest, ModelError
from app.faces.detector import DETECTOR_FILE
from app.faces.find import FaceFinder
from app.faces.landmarks import LANDMARKS_FILE
from app.matchers.method import Matcher, Method
from app.matchers.registry import DEFAULT_METHOD, MATCHER_SPECS
from app.matchers.thresholds import Calibration
from app.model_store.constants import list_constants
from app.model_store.directory import SHIPPED_MODEL_DIR, compute_fingerprint, read_manifest


def get_calibration_file(name: str) -> str:
    return f"{name}.calibration.json"


def compute_model_fingerprint(directory: Path, name: str) -> str:
    spec = MATCHER_SPECS[name]
    constants = list_constants(spec.load.__module__)
    return compute_fingerprint(directory, (LANDMARKS_FILE, *spec.files), constants)


def require_detector(directory: Path) -> None:
    if DETECTOR_FILE not in read_manifest(directory):
        raise ModelError(
            f"{directory} has no {DETECTOR_FILE}, so an earlier version wrote it. Unset "
            "LARKFACE_MODEL_DIR, and run `larkface train` or `larkface models` into a new "
            "directory."
        )
    compute_fingerprint(directory, [DETECTOR_FILE])


def load_method(directory: Path, name: str) -> Method:
    model = compute_model_fingerprint(directory, name)
    compute_fingerprint(directory, [get_calibration_file(name)])
    calibration = Calibration.model_validate_json(
        (directory / get_calibration_file(name)).read_bytes()
    )
    if calibration.model != model:
        raise ModelError(f"The calibration of {name} in {directory} belongs to another model.")
    spec = MATCHER_SPECS[name]

    def load_matcher() -> Matcher:
        # The directory may have been retrained since `calibration` was read.
        if compute_model_fingerprint(directory, name) != model:
            raise ModelError(f"The model of {name} in {directory} changed after startup. Restart.")
        return spec.load(directory)

    return Method(name, spec.summary, model, load_matcher, calibration, spec.default_fmr)


@dataclass(frozen=True)
class Models:
    finder: FaceFinder
    methods: dict[str, Method]
    """A method is served only once it is calibrated."""

    @classmethod
    def load(cls, directory: Path = SHIPPED_MODEL_DIR, only: str | None = None) -> Models:
        """If `only` names a calibrated method, the others are neither verified nor served."""
        manifest = read_manifest(directory)
        require_detector(directory)
        names = [name for name in MATCHER_SPECS if get_calibration_file(name) in manifest]
        if DEFAULT_METHOD not in names:
            raise ModelError(f"{directory} holds no calibration of {DEFAULT_METHOD}.")
        if only in names:
            names = [only]
        methods = {name: load_method(directory, name) for name in names}
        return cls(FaceFinder(directory), methods)

    def get_method(self, name: str | None = None) -> Method:
        """The method of that name, or the default one."""
        name = name or DEFAULT_METHOD
        if name not in self.methods:
            known = ", ".join(self.methods)
            raise InvalidRequest(f"Unknown method {name!r}. Choose from: {known}.", field="method")
        return self.methods[name]
