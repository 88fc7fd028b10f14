def xla_device():
    return "cpu"
