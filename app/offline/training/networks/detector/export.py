"""A detector checkpoint as the ONNX file that is served."""

from pathlib import Path

import torch

from app.faces.detector import DETECTOR_FILE, SIDE_MULTIPLE
from app.model_store.directory import record_checksums
from app.offline.training.networks.checkpoint import load_checkpoint
from app.offline.training.networks.detector.model import DetectorNetwork
from app.offline.training.networks.detector.train import load_sampler
from app.offline.training.networks.export import export_quantised

_EXAMPLE_COUNT, _EXAMPLE_SIDE = 300, 64


def export_detector(checkpoint: Path, data_directory: Path, model_dir: Path) -> None:
    """Training views from `data_directory` set the 8-bit ranges."""
    network = DetectorNetwork()
    load_checkpoint(network, checkpoint)
    torch.manual_seed(0)
    sampler = load_sampler(data_directory, torch.device("cpu"))
    views = sampler.draw_batch(_EXAMPLE_COUNT, _EXAMPLE_SIDE)[0]
    examples = views.permute(0, 2, 3, 1).byte().contiguous().numpy()
    sides = {axis: SIDE_MULTIPLE * torch.export.Dim(f"blocks_{axis}") for axis in (1, 2)}
    export_quantised(network, examples, model_dir / DETECTOR_FILE, (sides,))
    record_checksums(model_dir, [DETECTOR_FILE])
