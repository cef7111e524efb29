"""The `lark-plus` network."""

import torch
from torch import Tensor, nn

from app.descriptors import pooled
from app.descriptors.lark import Basis
from app.offline.training.networks.layers import ResidualBlock, make_convolution

EMBEDDING_SIZE, HIDDEN_SIZE, LARK_WINDOW = 128, 512, 7


class HalfFaceNetwork(nn.Module):
    """Sums the features of the two half faces, so that its output is invariant to mirroring.

    The buffers hold the LARK basis of its input and the teacher's mean embedding.
    """

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("basis_mean", torch.zeros(LARK_WINDOW**2))
        # Flat, because checkpoints round matrices to half precision.
        self.register_buffer("basis_vectors", torch.zeros(LARK_WINDOW**2 * pooled.COMPONENTS))
        self.register_buffer("basis_parity", torch.zeros(pooled.COMPONENTS))
        self.register_buffer("teacher_mean", torch.zeros(EMBEDDING_SIZE))
        self.half_face = nn.Sequential(
            make_convolution(pooled.CHANNELS, 96, stride=2),
            ResidualBlock(96),
            make_convolution(96, 128, stride=2),
            ResidualBlock(128),
            ResidualBlock(128),
            make_convolution(128, 80, size=1),
        )
        self.hidden = nn.Sequential(
            nn.Linear(80 * 6 * 4, HIDDEN_SIZE, bias=False), nn.BatchNorm1d(HIDDEN_SIZE), nn.ReLU()
        )
        self.output = nn.Linear(HIDDEN_SIZE, EMBEDDING_SIZE + 1)

    def get_basis(self) -> Basis:
        mean, vectors, parity = (self.get_buffer(f"basis_{n}").cpu().numpy() for n in Basis._fields)
        return Basis(mean, vectors.reshape(len(mean), -1), parity)

    def set_basis(self, basis: Basis) -> None:
        for name, array in basis._asdict().items():
            self.get_buffer(f"basis_{name}").copy_(torch.from_numpy(array.ravel()))

    def forward(self, halves: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """uint8 (n, 2, 24, 14, 40) to embeddings, hidden activations and overlay logits."""
        maps = self.half_face((halves.float() / 64 - 1).flatten(0, 1).permute(0, 3, 1, 2))
        pairs = maps.permute(0, 2, 3, 1).reshape(-1, 2, self.hidden[0].in_features)
        hidden = self.hidden(pairs[:, 0] + pairs[:, 1])
        output = self.output(hidden)
        return output[:, :-1], hidden, output[:, -1]
