"""The detector network."""

from torch import Tensor, nn
from torch.nn import functional

from app.offline.training.networks.layers import ResidualBlock, make_convolution

OUTPUT_COUNT = 7
_INITIAL_LOGIT = -3.0


class DetectorNetwork(nn.Module):
    """RGB (n, rows, columns, 3) on 0..255, with sides that are multiples of 16, to 7 maps.

    Each cell of 8 x 8 pixels predicts: the logit that a face's centre is near it, the x and y
    offsets to that centre in cells, the logarithms of the face's width and height in cells, and
    the cosine and sine of its clockwise angle.
    """

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            make_convolution(3, 16, 2, size=4),
            make_convolution(16, 32, 2),
            make_convolution(32, 32),
            make_convolution(32, 48, 2),
            ResidualBlock(48),
        )
        self.coarse = nn.Sequential(
            make_convolution(48, 64, 2),
            ResidualBlock(64),
            ResidualBlock(64),
            make_convolution(64, 48, size=1),
        )
        self.head = nn.Sequential(make_convolution(48, 48), nn.Conv2d(48, OUTPUT_COUNT, 1))
        nn.init.constant_(self.head[1].bias[:1], _INITIAL_LOGIT)

    def forward(self, pixels: Tensor) -> Tensor:
        fine = self.fine(pixels.permute(0, 3, 1, 2).float() / 64 - 2)
        return self.head(fine + functional.interpolate(self.coarse(fine), scale_factor=2.0))
