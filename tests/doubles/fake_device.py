"""Makes `tensor.to(name)` work, with tensors that stay apart from the CPU's."""

import torch

_to = torch.Tensor.to
copies = []  # an entry for each tensor that was moved to the device


def install(name):
    class OnDevice(torch.Tensor):
        device = torch.device(name)

        def cpu(self):
            return self.to("cpu")

    def to(self, *args, **options):
        target = args[0] if args and isinstance(args[0], str | torch.device) else None
        if target is None:
            return _to(self, *args, **options)
        moved = _to(self.as_subclass(torch.Tensor), "cpu", *args[1:], **options)
        if str(target) != name:
            return moved
        copies.append(name)
        return moved.as_subclass(OnDevice)

    def on_either(make):
        def made(*args, device=None, **options):
            if str(device) != name:
                return make(*args, device=device, **options)
            return make(*args, **options).as_subclass(OnDevice)

        return made

    torch.Tensor.to = to
    torch.empty, torch.full = on_either(torch.empty), on_either(torch.full)
    return OnDevice
