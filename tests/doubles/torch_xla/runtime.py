import os


def device_type():
    return os.environ.get("PJRT_DEVICE", "CPU")
