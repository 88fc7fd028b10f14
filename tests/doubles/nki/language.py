import torch

sbuf, psum, shared_hbm = "sbuf", "psum", "shared_hbm"
float32 = torch.float32
relu, maximum = torch.relu, torch.maximum
affine_range = range


class Tile:
    def __init__(self, data, buffer):
        assert buffer == shared_hbm or (data.ndim >= 2 and len(data) <= 128), data.shape
        assert buffer != psum or (data.dtype == float32 and data[0].numel() <= 512)
        self.data, self.buffer = data, buffer
        self.shape, self.dtype = tuple(data.shape), data.dtype
        self.is_started = False  # for PSUM: whether it may be added to

    def __getitem__(self, index):
        for part, size in zip(index, self.shape, strict=True):
            assert not isinstance(part, slice) or (part.stop or 0) <= size, "out of bounds"
        return Tile(self.data[index], self.buffer)


def ds(start, size):
    return slice(start, start + size)


def ndarray(shape, dtype, buffer=sbuf):
    return Tile(torch.full(shape, torch.nan, dtype=dtype), buffer)


def zeros(shape, dtype, buffer=sbuf):
    tile = Tile(torch.zeros(shape, dtype=dtype), buffer)
    tile.is_started = True  # undefined on Trn2, but trnsparse relies on it
    return tile


def load(source):
    assert source.buffer == shared_hbm
    return Tile(source.data.clone(), sbuf)


def load_transpose2d(source):
    return load(Tile(source.data.T, source.buffer))


def store(target, value):
    assert (target.buffer, value.buffer, target.shape) == (shared_hbm, sbuf, value.shape)
    target.data.copy_(value.data)


def copy(source, dtype=None):
    return Tile(source.data.to(dtype or source.dtype, copy=True), sbuf)


def _elementwise(op):
    def on_tiles(a, b):
        return Tile(op(*(x.data if isinstance(x, Tile) else x for x in (a, b))), sbuf)

    on_tiles.op = op
    return on_tiles


add, subtract, multiply, greater = map(_elementwise, (torch.add, torch.sub, torch.mul, torch.gt))
divide = _elementwise(torch.div)


def exp(x):
    """Both a function of a tile, and an op for `isa.activation`."""
    return Tile(x.data.exp(), sbuf) if isinstance(x, Tile) else x.exp()


def transpose(x):
    assert x.shape[1] <= 128
    return Tile(x.data.T.float(), psum)


def _reduction(op):
    def along_rows(x, axis, keepdims=False):
        assert axis == 1, "partitions cannot be reduced"
        return Tile(op(x.data, axis, keepdim=keepdims), sbuf)

    return along_rows


max, sum = _reduction(torch.amax), _reduction(torch.sum)
