import torch

tokens, width = 96, 32


class Model(torch.nn.Module):
    def forward(self, q, k, keep):
        return torch.where(keep, q @ k.T, -1e9)


def get_inputs():
    return [torch.rand(tokens, width), torch.rand(tokens, width), torch.rand(tokens, tokens) > 0.9]


def get_init_inputs():
    return []
