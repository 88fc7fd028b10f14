"""The bugs, with the verdicts that docs/real-bugs.md publishes."""

from __future__ import annotations

from dataclasses import dataclass

from benchmarks.real_bugs.releases import Release

_TRACKERS = {
    "liger-kernel": "https://github.com/linkedin/Liger-Kernel",
    "fla-core": "https://github.com/fla-org/flash-linear-attention",
}


@dataclass(frozen=True)
class Bug:
    name: str  # its test is the module of this name in ops/, with underscores
    affected: str
    fixed: str
    report: str  # a place in its project's tracker
    fault: str
    symptom: str = ""  # a pattern for the failure that this bug causes. A published miss has none
    is_blind: bool = True  # its test was written before its report was read

    @property
    def package(self) -> str:
        return "liger-kernel" if self.name.startswith("liger-") else "fla-core"

    @property
    def op(self) -> str:
        return self.name.replace("-", "_")

    @property
    def url(self) -> str:
        return f"{_TRACKERS[self.package]}/{self.report}"

    @property
    def releases(self) -> tuple[Release, Release]:
        return Release(self.package, self.affected), Release(self.package, self.fixed)


BUGS = [
    Bug(
        "liger-layer-norm",
        "0.5.3",
        "0.5.4",
        "pull/582",
        "padding enters the variance",
        r"output: \S+ times the error budget.*width 3 fails, 2 passes",
        is_blind=False,
    ),
    Bug(
        "liger-rope",
        "0.5.2",
        "0.5.3",
        "pull/477",
        "each batch row gets the first row's angles",
        r"output 0: \S+ times the error budget.*batch 2 fails, 1 passes",
        is_blind=False,
    ),
    Bug(
        "liger-cross-entropy",
        "0.5.8",
        "0.5.9",
        "pull/680",
        "a gradient for each row is read as one number",
        r"gradient of logits: .*reduction 'none' fails",
        is_blind=False,
    ),
    Bug(
        "fla-causal-conv1d",
        "0.4.2",
        "0.5.0",
        "pull/783",
        "a batch row's offset wraps in int32",
        r"causal_conv1d_fwd_kernel .* loads element -\d+ of x.*offsets need int64",
        is_blind=False,
    ),
    Bug(
        "fla-attention",
        "0.5.0",
        "0.5.1",
        "pull/941",
        "with little shared memory, parts of dq and dk overwrite each other",
        r"gradient of q: .*value_size 65 fails, 64 passes",
        is_blind=False,
    ),
    Bug(
        "fla-rotary",
        "0.5.1",
        "0.5.2",
        "pull/967",
        "rows at negative positions are never written",
        r"got nan, expected 0\n.*depends on what unset memory holds",
        is_blind=False,
    ),
    Bug(
        "fla-l2-penalty",
        "0.5.1",
        "0.5.2",
        "pull/963",
        "the upstream gradient is ignored",
        r"gradient of logits: \S+ times the error budget",
        is_blind=False,
    ),
    Bug(
        "liger-kl-div",
        "0.3.0",
        "0.3.1",
        "pull/262",
        "the logarithm of padding makes the loss NaN",
        r"output: NaN or Inf.*vocabulary 3 fails, 2 passes.*log_target False fails",
    ),
    Bug(
        "fla-decoding",
        "0.5.1",
        "0.5.2",
        "pull/1031",
        "each tile of a wide output is stored over the first",
        r"output: NaN or Inf.*value_size 65 fails, 64 passes",
    ),
    Bug(
        "fla-delta-rule",
        "0.4.0",
        "0.4.1",
        "issues/623",
        "a decay on values switches to another update rule",
        r"times the error budget.*with_gv True fails, False passes",
    ),
    Bug(
        "liger-rms-norm",
        "0.6.4",
        "0.6.5",
        "pull/950",
        "from 32,768 rows on, the weight's gradient is summed in half precision",
    ),
    Bug(
        "fla-token-shift",
        "0.5.0",
        "0.5.1",
        "pull/904",
        "the launch is wrong for over 4,096 packed tokens",
    ),
    Bug("fla-output-correction", "0.5.0", "0.5.1", "pull/907", "tokens past 65,536 are masked out"),
    Bug(
        "fla-gated-norm",
        "0.5.2",
        "0.6.0",
        "pull/1071",
        "a fused linear layer's gradient leaves out the gate",
    ),
    Bug(
        "fla-activations",
        "0.5.0",
        "0.5.1",
        "pull/921",
        "the backward pass of GELU with a bias raises",
    ),
    Bug(
        "fla-cumsum",
        "0.5.2",
        "0.6.0",
        "pull/1095",
        "a reversed sum loses small terms after large ones",
    ),
    Bug(
        "fla-layer-norm",
        "0.4.2",
        "0.5.0",
        "pull/795",
        "idle programs make an illegal access on a B200",
    ),
]
