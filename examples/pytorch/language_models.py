"""Converts BERT-base and a small Llama, saves and loads them, and times them beside PyTorch's dynamic int8.

    python examples/pytorch/language_models.py bert|llama [--threads 1 2] [--no-compile]

It needs `transformers`. The weights are random, so nothing is downloaded. BERT encodes 128 tokens in int8.
Llama has 8 layers of width 2048 in int4, and decodes one token after a prompt of 128.
"""

import argparse
import copy
import functools
import tempfile
import warnings
from collections.abc import Callable

import torch
import transformers
from torch import Tensor, nn
from torch.ao import quantization

import ridge
import ridge.torch

TOKENS = 128
LLAMA = {
    "hidden_size": 2048,
    "intermediate_size": 5632,
    "num_hidden_layers": 8,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
}
Step = Callable[[Tensor], Tensor]


def make_bert() -> nn.Module:
    return transformers.BertModel(transformers.BertConfig()).eval()


def make_llama() -> nn.Module:
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(**LLAMA)).eval()


def round_to_int4(model: nn.Module) -> None:
    """All sides get this rounding, which moves a random network's outputs enough to hide a mistake."""
    for layer in model.modules():
        if isinstance(layer, nn.Linear):
            layer.weight.copy_(torch.from_numpy(ridge.Linear(layer.weight, storage="int4").dequantize()))


def encoding(model: nn.Module, forward: nn.Module) -> Step:
    return lambda ids: forward(ids).last_hidden_state


def decoding(model: nn.Module, forward: nn.Module) -> Step:
    cache = model(torch.arange(TOKENS)[None]).past_key_values

    def step(ids: Tensor) -> Tensor:
        logits = forward(ids, past_key_values=cache).logits
        cache.crop(TOKENS)
        return logits

    return step


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", choices=["bert", "llama"])
    parser.add_argument("--threads", type=int, nargs="+", default=[1])
    parser.add_argument("--seconds", type=float, default=4, help="to spend on timing each model")
    parser.add_argument(
        "--no-compile", action="store_true", help="leaves out torch.compile, which takes a while"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # PyTorch is deprecating its quantized modules.
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    is_bert = options.model == "bert"
    make, stepping = (make_bert, encoding) if is_bert else (make_llama, decoding)
    inputs = functools.partial(torch.randint, 30000, (1, TOKENS if is_bert else 1))

    original = make()
    if not is_bert:
        round_to_int4(original)
    converted = ridge.torch.convert(
        copy.deepcopy(original), linear="int8" if is_bert else "int4", compute="int8", example_inputs=inputs()
    )
    print(*str(ridge.torch.report(converted)).splitlines()[-2:], sep="\n")
    with tempfile.TemporaryDirectory() as folder, torch.device("meta"):
        ridge.torch.save(converted, f"{folder}/model.safetensors")
        converted = ridge.torch.load(make(), f"{folder}/model.safetensors")

    dynamic = quantization.quantize_dynamic(original, {nn.Linear: quantization.per_channel_dynamic_qconfig})
    models = {"PyTorch, dynamic int8": dynamic, "Ridge": converted}
    reference = stepping(original, original)
    for threads in options.threads:
        torch.set_num_threads(threads)
        torch.compiler.reset()
        steps = {name: stepping(model, model) for name, model in models.items()}
        for name, model in () if options.no_compile else models.items():
            steps[f"{name}, compiled"] = stepping(model, torch.compile(model, dynamic=False))
            steps[f"{name}, compiled"](inputs())
        tolerance = float(reference(inputs()).std())
        result = ridge.bench(
            steps, reference, inputs, 0, tolerance, name=f"threads={threads}", seconds=options.seconds
        )
        print(result)
        if not result.ok:
            return 1
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
