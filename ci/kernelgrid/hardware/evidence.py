"""Decides, from all that was observed during a test, where its kernels ran."""

from __future__ import annotations

from dataclasses import dataclass, field

from kernelgrid.hardware.signals import Sight, StandIn, Work
from kernelgrid.model.facts import Facts
from kernelgrid.model.words import Evidence, Proof


@dataclass
class Observations:
    probe: Work | Sight = Sight.ABSENT
    signals: list[Work | Sight] = field(default_factory=list)
    stand_in: StandIn | None = None  # one that is switched on
    is_stand_in_loaded: bool = False
    is_confirmed: bool = True  # an SDK has seen the device
    has_uncounted_stack: bool = False  # a library is loaded that has no signal
    is_open: bool = False  # in the test's own process
    is_open_in_new_child: bool = False
    is_open_in_old_child: bool = False  # one that an earlier test or a fixture started
    may_be_hidden: bool = False  # the device may have worked where no signal reaches


def evidence_from(seen: Observations) -> Facts:
    work = [one for one in (seen.probe, *seen.signals) if isinstance(one, Work)]
    kernels = tuple(dict.fromkeys(name for one in work for name in one.kernels))
    evidence, proof = _decide(seen, {one.proof for one in work})
    return Facts(evidence=evidence, proof=proof, kernels=kernels if proof else ())


def _decide(seen: Observations, proofs: set[Proof]) -> tuple[Evidence, Proof | None]:
    if isinstance(seen.probe, Work):
        return Evidence.DEVICE, Proof.LAUNCH
    # An interpreted kernel's tensors may well lie on the device, and so may a child's.
    if Sight.INTERPRETED in seen.signals:
        return Evidence.SIMULATOR, None
    if seen.stand_in and (seen.is_stand_in_loaded or not proofs):
        return seen.stand_in.evidence, None
    proof = next((proof for proof in Proof if proof in proofs), None)
    if proof or _is_proven_by_open_files(seen):
        if not seen.is_confirmed:
            return Evidence.UNVERIFIED, None
        return Evidence.DEVICE, proof or Proof.PROCESS
    return Evidence.HOST if _is_seen_unused(seen) else Evidence.UNVERIFIED, None


def _is_proven_by_open_files(seen: Observations) -> bool:
    """An open device counts only where there is no finer signal, since it stays open after use."""
    if seen.is_open_in_new_child:
        return True
    sights = {seen.probe, *seen.signals}
    if Sight.IDLE in sights or (Sight.BLIND in sights and not seen.has_uncounted_stack):
        return False  # torch.cuda.is_available() alone opens it
    return seen.is_open or seen.is_open_in_old_child


def _is_seen_unused(seen: Observations) -> bool:
    if seen.probe is Sight.IDLE:
        return True
    if seen.may_be_hidden or seen.is_open_in_old_child or seen.probe is Sight.BLIND:
        return False
    if not seen.is_open:
        return True
    has_blind_spot = seen.has_uncounted_stack or Sight.BLIND in seen.signals
    return Sight.IDLE in seen.signals and not has_blind_spot
