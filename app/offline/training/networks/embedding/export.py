"""A checkpoint as the files that `lark-plus` is served from."""

from pathlib import Path

import numpy as np
from torch import Tensor, nn

from app.matchers.lark_plus import LARK_PLUS_FILE, LARK_PLUS_NETWORK_FILE
from app.matchers.parameters import save_parameters
from app.model_store.directory import record_checksums
from app.offline.training.networks.checkpoint import load_checkpoint
from app.offline.training.networks.embedding.data import read_faces
from app.offline.training.networks.embedding.model import HalfFaceNetwork
from app.offline.training.networks.embedding.sampler import augment_face, compute_halves
from app.offline.training.networks.export import export_quantised

_EXAMPLE_COUNT = 400


class _ServedNetwork(nn.Module):
    def __init__(self, network: HalfFaceNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, halves: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        embeddings, hidden, logits = self.network(halves)
        return embeddings, hidden, logits.sigmoid()


def export_embedding(checkpoint: Path, data_directory: Path, model_dir: Path) -> None:
    """Write the network and its LARK basis. Degraded validation faces set the 8-bit ranges."""
    network, rng = HalfFaceNetwork(), np.random.default_rng(0)
    load_checkpoint(network, checkpoint)
    basis, faces = network.get_basis(), read_faces(data_directory, "validation")[0]
    examples = [compute_halves(*augment_face(f, rng)[:2], basis) for f in faces[:_EXAMPLE_COUNT]]
    path = model_dir / LARK_PLUS_NETWORK_FILE
    export_quantised(_ServedNetwork(network), np.stack(examples), path)
    # The previous scorer was fitted to the previous network, so it is discarded.
    save_parameters(model_dir / LARK_PLUS_FILE, {"basis": basis})
    record_checksums(model_dir, [LARK_PLUS_NETWORK_FILE, LARK_PLUS_FILE])
