"""The Numba kernel against vectorised NumPy, on the paper's crop: `python -m benchmarks.lark`."""

from functools import partial
from timeit import repeat

import numpy as np
from skimage import color, data
from threadpoolctl import threadpool_limits

from app.arrays import Floats
from app.descriptors.lark import DISTANCE_SCALE, EPSILON, Basis, compute_lark_features, fit_basis

WINDOW = PATCH = 7
C = 80


def _compute_patch_mean(values: Floats) -> Floats:
    rows = sum(values[k : len(values) - PATCH + 1 + k] for k in range(PATCH))
    return sum(rows[:, k : rows.shape[1] - PATCH + 1 + k] for k in range(PATCH)) / PATCH**2


def compute_numpy_lark(grey: Floats, basis: Basis) -> Floats:
    """Whole-image operations, in single precision wherever that is exact enough."""
    z = np.pad(grey.astype(np.float64), (WINDOW + PATCH) // 2, mode="symmetric")
    dx, dy = (z[1:-1, 2:] - z[1:-1, :-2]) / 2, (z[2:, 1:-1] - z[:-2, 1:-1]) / 2
    xx, xy, yy = (
        _compute_patch_mean(dx * dx),
        _compute_patch_mean(dx * dy),
        _compute_patch_mean(dy * dy),
    )
    product = np.sqrt(np.maximum(xx * yy - xy * xy, 0))
    total = np.sqrt(xx + yy + 2 * product) + 1e-12
    scale = -DISTANCE_SCALE * np.sqrt(product + EPSILON) / (product + total + 1)
    level, skew = scale * ((xx + yy) / 2 + total + 1), scale * (total + 2) / total
    stretch = skew * (xx - yy) / 2
    c11, c12, c22 = (v.astype(np.float32) for v in (level + stretch, skew * xy, level - stretch))
    kernels = np.empty((WINDOW, WINDOW, *grey.shape), np.float32)
    for y, x in np.ndindex(WINDOW, WINDOW):
        at, u, v = np.s_[y : y + len(grey), x : x + grey.shape[1]], x - WINDOW // 2, y - WINDOW // 2
        kernels[y, x] = c11[at] * (u * u) + c12[at] * (2 * u * v) + c22[at] * (v * v)
    # Clamped, as in the kernel, because denormal numbers would slow NumPy unfairly.
    flat = np.exp(np.maximum(kernels, -20, out=kernels), out=kernels).reshape(WINDOW**2, -1)
    features = basis.vectors.T @ flat / np.sqrt(np.einsum("kp,kp->p", flat, flat))
    features -= (basis.mean @ basis.vectors)[:, None]
    return 0.5 * np.tanh(C / 2 * features).reshape(-1, *grey.shape)


@threadpool_limits.wrap(1)
def main() -> None:
    grey = (255 * color.rgb2gray(data.astronaut()[30:214, 176:273])).astype(np.float32)
    basis = fit_basis([grey])
    difference = np.abs(compute_numpy_lark(grey, basis) - compute_lark_features(grey, basis)).max()
    # Interleaved, so that transient load affects both.
    calls = [partial(run, grey, basis) for run in (compute_numpy_lark, compute_lark_features)]
    rounds = [[repeat(call, number=1, repeat=20) for call in calls] for _ in range(20)]
    slow, fast = 1000 * np.median(rounds, axis=(0, 2))
    print(f"NumPy {slow:.2f} ms, Numba {fast:.2f} ms: {slow / fast:.1f} times as fast")
    print(f"Largest difference: {difference:.1e}")


if __name__ == "__main__":
    main()
