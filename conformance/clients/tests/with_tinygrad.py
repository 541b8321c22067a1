"""Holds tinygrad's operations to numpy."""

import numpy as np
from tinygrad import Device, Tensor

assert Device.DEFAULT == "CL"
rng = np.random.default_rng(0)
a, b = rng.standard_normal((2, 96, 96), dtype=np.float32)
x, y = Tensor(a), Tensor(b)
windows = np.lib.stride_tricks.sliding_window_view(a, (3, 3))
weights = Tensor(a)
for result, expected in [
    (x + y * 2, a + b * 2),
    (x @ y, a @ b),
    (x.sum(0), a.sum(0)),
    (x.max(1), a.max(1)),
    (x.argmax(1), a.argmax(1)),
    (x.softmax(), np.exp(a) / np.exp(a).sum(1, keepdims=True)),
    (x.sin() + x.abs().sqrt() + x.tanh(), np.sin(a) + np.sqrt(abs(a)) + np.tanh(a)),
    (x.cumsum(1), a.cumsum(1)),
    (x.T.contiguous()[::2], a.T[::2]),
    ((x * 10).int() ^ 5, (a * 10).astype(int) ^ 5),
    (x.reshape(1, 1, 96, 96).conv2d(y[:3, :3].reshape(1, 1, 3, 3))[0, 0], (windows * b[:3, :3]).sum((2, 3))),
    ((weights @ y).relu().sum().gradient(weights)[0], (a @ b > 0) @ b.T),
]:
    np.testing.assert_allclose(result.numpy(), expected, rtol=1e-4, atol=1e-4)
