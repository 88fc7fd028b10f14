"""What kernelgrid does in a container that it has started. It is no command for users."""

from __future__ import annotations

import signal
import sys
from pathlib import Path

from kernelgrid.base import verbose
from kernelgrid.base.errors import Error, Exit
from kernelgrid.commands.run import install_with_display, run_with_display
from kernelgrid.environments.containers.ownership import acting_for_owner
from kernelgrid.model.words import CannotRun
from kernelgrid.running.errand import Errand, Task, answer


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # or a first process ignores it
    folder = Path(sys.argv[1])
    errand = Errand.receive(folder)
    if errand.is_verbose:
        verbose.switch_on()
    with acting_for_owner(folder, errand.written):  # the host's user has made that folder
        try:
            _carry_out(errand)
        except Error as error:
            answer(folder, error)
        except CannotRun as why:
            answer(folder, Error(str(why)))
        except KeyboardInterrupt:
            sys.exit(Exit.NOT_RUN)
        else:
            answer(folder, None)


def _carry_out(errand: Errand) -> None:
    if errand.task is Task.RUN:
        run_with_display(errand.project, errand.request)
    elif errand.task is Task.INSTALL:
        install_with_display(errand.project, errand.request)
