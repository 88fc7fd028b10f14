"""Gets a Python stack out of a process that hangs, and finds it again in the log."""

from __future__ import annotations

import _thread
import faulthandler
import re
import signal

STACK_SIGNAL = signal.SIGURG  # ignored by default, so harmless before the handler is there

_DUMP = re.compile(
    r"(?:Fatal Python error: .*|(?:Current thread|Thread) 0x.*)\n"
    r"(?:\n|  .*\n|(?:Current thread|Thread|Extension modules)\b.*\n?)*",
    re.MULTILINE,
)
_NOISE = re.compile(
    r'^(?:  File ".*(?:/(?:_pytest|pluggy|execnet|xdist|kernelgrid/runner)/|<frozen |<string>).*'
    r"|Thread 0x.*\n  <no Python frame>|Extension modules.*|)\n",
    re.MULTILINE,
)


def offer_stack(log: int) -> None:
    """faulthandler needs no GIL, and a spare thread takes the signal if the test blocks it."""
    faulthandler.register(STACK_SIGNAL, file=log, all_threads=True)
    never = _thread.allocate_lock()
    never.acquire()
    mask = signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals() - {STACK_SIGNAL})
    _thread.start_new_thread(never.acquire, ())
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def split_stack(log: str) -> tuple[str, str]:
    """The log without faulthandler's dumps, and those dumps without pytest's own frames."""
    dumps = "".join(_DUMP.findall(log))
    return _DUMP.sub("", log), _NOISE.sub("", dumps + "\n").strip()
