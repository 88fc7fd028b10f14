"""The GDN reference, beside a per-token recurrence. Run as a module, it times one of the two."""

from __future__ import annotations

import statistics
import sys
import timeit
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.measure import Cost, Project, Row, faster


def reference(project: Project) -> Iterator[Row]:
    def run(which: str) -> Cost:
        project.run(sys.executable, "-m", __name__, which, PYTHONPATH=str(Path.cwd()))
        return Cost(float((project.root / "log").read_text().split()[-1]))

    theirs, ours = project.medians(lambda: run("recurrence"), lambda: run("chunked"))
    work = "the GDN reference at 1,2048,16,128,128,64, against a float64 recurrence"
    yield faster(work, theirs, ours, 5)


def main(which: str) -> None:
    import torch  # late: on Linux, a command's peak memory starts from that of its parent

    from kernelrefs.gdn import gated_delta_rule

    torch.set_default_dtype(torch.float64)
    torch.manual_seed(0)
    q, k, v = torch.nn.functional.normalize(torch.randn(3, 1, 2048, 16, 128), dim=-1)
    g, beta = -0.1 * torch.rand(1, 2048, 16), torch.rand(1, 2048, 16)
    initial = torch.randn(1, 16, 128, 128)

    def recurrence() -> tuple[torch.Tensor, torch.Tensor]:
        h, rows = initial, []
        for t in range(q.shape[1]):
            key = k[:, t, :, None]
            update = beta[:, t, :, None, None] * (v[:, t, :, None] - key @ h)
            h = g[:, t, :, None, None].exp() * h + key.mT @ update
            rows.append((q[:, t, :, None] @ h).squeeze(-2))
        return torch.stack(rows, 1), h

    def chunked() -> tuple[torch.Tensor, torch.Tensor]:
        return gated_delta_rule(q, k, v, g, beta, initial, decay_first=False, chunk_size=64)

    torch.testing.assert_close(chunked(), recurrence())  # which also warms both up
    work = {"recurrence": recurrence, "chunked": chunked}[which]
    print(statistics.median(timeit.repeat(work, number=1, repeat=5)))


if __name__ == "__main__":
    main(sys.argv[1])
