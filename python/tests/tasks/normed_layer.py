import torch

batch_size = 16
inputs = outputs = 32 * 2


class Model(torch.nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.norm = torch.nn.LayerNorm(inputs)
        self.linear = torch.nn.Linear(inputs, outputs)

    def forward(self, x):
        return self.linear(self.norm(x))


def get_inputs():
    return [torch.rand(batch_size, inputs)]


def get_init_inputs():
    return [inputs, outputs]
