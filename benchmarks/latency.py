"""Interleaved latency measurements, and their ratios over several runs."""

from dataclasses import dataclass, field

import numpy as np

from benchmarks.server.load import send_sequentially


@dataclass
class LatencyTable:
    """The first row is the baseline of the ratios."""

    title: str
    row_names: list[str] = field(default_factory=list)
    runs: list[np.ndarray] = field(default_factory=list)
    """Milliseconds by request and row. NaN marks a refusal, which can be quicker than an answer."""

    def measure_run(self, rows: dict[str, tuple[int, list[bytes]]]) -> None:
        """Send request i of every row to its port, then request i + 1. Request 0 is a warm-up."""
        self.row_names = list(rows)
        streams = [send_sequentially(port, requests) for port, requests in rows.values()]
        latencies = np.empty((min(len(requests) for _, requests in rows.values()), len(rows)))
        # A random order, so that no row always follows the one that evicts most of the caches.
        rng = np.random.default_rng(len(self.runs))
        for request_latencies in latencies:
            for index in rng.permutation(len(rows)):
                status, seconds = next(streams[index])
                request_latencies[index] = 1000 * seconds if status < 300 else np.nan
        self.runs.append(latencies[1:])

    def print_rows(self) -> None:
        """Times and ratios are means over the requests that every row answered."""
        answered = np.isfinite(np.concatenate(self.runs))
        complete = [run[np.isfinite(run).all(axis=1)] for run in self.runs]
        means = np.array([run.mean(axis=0) for run in complete if len(run)])
        ratios = means / means[:, :1]
        print(
            f"\n| {self.title} | answered | ms, median of {len(means)} runs "
            f"| over {self.row_names[0]}: median | lowest | highest |\n| --- |" + " ---: |" * 5
        )
        for index, name in enumerate(self.row_names):
            lowest, median, highest = np.percentile(ratios[:, index], (0, 50, 100))
            print(
                f"| {name} | {answered[:, index].sum()}/{len(answered)} "
                f"| {np.median(means[:, index]):.2f} "
                f"| {median:.2f} | {lowest:.2f} | {highest:.2f} |",
                flush=True,
            )
