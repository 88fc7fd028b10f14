import os


def get_gfx_runtime():
    return os.environ["GPU_ARCHS"]
