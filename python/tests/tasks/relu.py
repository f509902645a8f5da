import torch

shape = (32, 300)


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x)


def get_inputs():
    return [torch.rand(*shape)]


def get_init_inputs():
    return []
