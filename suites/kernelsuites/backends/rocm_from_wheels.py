"""Hides the host's ROCm, for a column that installs its own. Name it in `plugins`.

aiter compiles with the ROCm that these variables name, even beside the wheels of another. It
takes an empty one for a path too, so a column's `env` cannot do this.
"""

import os

for _name in ("ROCM_HOME", "ROCM_PATH"):
    os.environ.pop(_name, None)
