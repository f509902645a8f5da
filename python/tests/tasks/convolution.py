"""Far too large, and with sizes in each of the forms that KernelBench's tasks have."""

import torch

batch_size = 512
channels, groups = 96, 6
height = width = 2048
bias_shape = (channels, 1, 1)


class Model(torch.nn.Module):
    def __init__(self, channels, groups, bias_shape):
        super().__init__()
        self.convolution = torch.nn.Conv2d(channels, channels, 3, padding=1, groups=groups)
        self.bias = torch.nn.Parameter(torch.randn(bias_shape))

    def forward(self, x, other):
        y = self.convolution(x) + self.bias
        return y + y.mT, other.sum(0)


def get_inputs():
    return [torch.rand(batch_size, channels, height, width), torch.rand(1000000, 4096)]


def get_init_inputs():
    return [channels, groups, bias_shape]
