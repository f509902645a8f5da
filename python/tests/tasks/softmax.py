import torch

batch_size, length = 64, 4096


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.softmax(x, dim=1)


def get_inputs():
    return [torch.rand(batch_size, length)]


def get_init_inputs():
    return []
