"""What the doubles of Neuron's packages know of the machine."""

import os
from pathlib import Path


def chip():
    sysfs = Path(os.environ["KERNELGRID_SYSROOT"], "sys/devices/virtual/neuron_device")
    return (sysfs / "neuron0/info/architecture/instance_type").read_text().strip()


def need_one_core_each():
    """A kernel without a grid is for one core. From Trn2 on, runtime and compiler assume two."""
    if chip() in ("Trn2", "Trn3"):
        assert os.environ.get("NEURON_LOGICAL_NC_CONFIG") == "1", "the runtime pairs its cores"
        assert "--lnc=1" in os.environ.get("NEURON_CC_FLAGS", ""), "the compiler pairs its cores"
