"""BERT's forward pass for labelling tokens, on texts packed end to end so that none needs padding."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional


def multiplies_bytes_fast() -> bool:
    """Without AVX-512 VNNI, PyTorch's product of bytes is a plain loop, far slower than that of floats."""
    return bool(getattr(torch.cpu, "_is_vnni_supported", bool)())


class Bert:
    """`rough` multiplies in 8-bit integers. Either way, a text's result does not depend on its batch."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, Tensor], *, rough: bool) -> None:
        self._config = config
        self._weights = weights
        self._rough = rough
        self._rounded: dict[str, tuple[Tensor, Tensor]] = {}

    @torch.inference_mode()
    def probabilities(self, texts: Sequence[Sequence[int]]) -> NDArray[np.float32]:
        """Of each label, for the tokens of all texts in a row. Sorting the texts by length saves time."""
        tokens = torch.tensor([token for text in texts for token in text])
        places = torch.tensor([place for text in texts for place in range(len(text))])
        runs = [(len(list(run)), length) for length, run in groupby(map(len, texts))]
        state = self._weights["bert.embeddings.word_embeddings.weight"][tokens]
        state += self._weights["bert.embeddings.token_type_embeddings.weight"][0]
        state += self._weights["bert.embeddings.position_embeddings.weight"][places]
        state = self._normalised("bert.embeddings", state)
        for layer in range(self._config["num_hidden_layers"]):
            state = self._layer(f"bert.encoder.layer.{layer}", state, runs)
        logits = functional.linear(
            state, self._weights["classifier.weight"], self._weights["classifier.bias"]
        )
        return logits.softmax(dim=1).numpy()

    def _layer(self, name: str, state: Tensor, runs: list[tuple[int, int]]) -> Tensor:
        parts = [self._dense(f"{name}.attention.self.{part}", state) for part in ("query", "key", "value")]
        attended = self._dense(f"{name}.attention.output.dense", self._attention(parts, runs))
        state = self._normalised(f"{name}.attention.output", attended.add_(state))
        hidden = functional.gelu(self._dense(f"{name}.intermediate.dense", state))
        return self._normalised(f"{name}.output", self._dense(f"{name}.output.dense", hidden).add_(state))

    def _attention(self, parts: list[Tensor], runs: list[tuple[int, int]]) -> Tensor:
        """Each run of texts of one length is a batch that needs no mask."""
        heads = self._config["num_attention_heads"]
        sizes = [count * length for count, length in runs]
        results = []
        for (count, length), *run in zip(runs, *(part.split(sizes) for part in parts), strict=True):
            query, key, value = (part.view(count, length, heads, -1).transpose(1, 2) for part in run)
            result = functional.scaled_dot_product_attention(query, key, value)
            results.append(result.transpose(1, 2).reshape(count * length, -1))
        return torch.cat(results)

    def _dense(self, name: str, inputs: Tensor) -> Tensor:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        if not self._rough:
            return functional.linear(inputs, weight, bias)
        if name not in self._rounded:
            self._rounded[name] = _in_bytes(weight)
        weight_bytes, weight_steps = self._rounded[name]
        input_bytes, input_steps = _in_bytes(inputs)
        products = torch._int_mm(input_bytes, weight_bytes.T).float().mul_(input_steps)
        return torch.addcmul(bias, products, weight_steps.T, out=products)

    def _normalised(self, name: str, state: Tensor) -> Tensor:
        weight, bias = self._weights[f"{name}.LayerNorm.weight"], self._weights[f"{name}.LayerNorm.bias"]
        return functional.layer_norm(state, weight.shape, weight, bias, self._config["layer_norm_eps"])


def _in_bytes(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Each row as whole numbers up to 127, and the size of its step."""
    largest = torch.maximum(rows.amax(dim=1, keepdim=True), -rows.amin(dim=1, keepdim=True))
    steps = largest.clamp_(min=1e-12) / 127
    return (rows * steps.reciprocal()).round_().to(torch.int8), steps
