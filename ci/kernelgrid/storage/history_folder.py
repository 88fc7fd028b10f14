"""reports/_history/: a file for each kept run. Folders merge by copying their files together."""

from __future__ import annotations

from pathlib import Path

from kernelgrid.base.files import write_all
from kernelgrid.model.history import History
from kernelgrid.model.history_runs import KeptRun
from kernelgrid.model.results import Record
from kernelgrid.storage.history_file import ENDING, Reader, Unreadable, encode

FOLDER_NAME = "_history"  # no environment's name can start like this


def add(reports: Path, record: Record) -> None:
    name, data = encode(KeptRun.of(record))
    write_all({reports / FOLDER_NAME / name: data})


def load(reports: Path) -> History:
    """Writes nothing."""
    reader, kept, faults = Reader(), [], []
    for path in sorted((reports / FOLDER_NAME).glob(f"*{ENDING}")):
        try:
            kept.append(reader.decode(path.read_bytes()))
        except Unreadable as why:
            faults.append(f"{path} is left out of the history: {why}")
    return History(kept, faults)
