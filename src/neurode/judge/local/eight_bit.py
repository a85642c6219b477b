"""Matrix products in 8-bit integers, which processors with VNNI do several times as fast as in float32."""

import math

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

_BLOCK = 64  # channels that are mixed; wider blocks cost more and gain little
_LARGEST = 127
_ROWS_AT_ONCE = 32  # of weights, so that rounding them stays in the processor's cache


def is_fast_here() -> bool:
    """Without these, PyTorch multiplies integers in a plain loop, far slower than floats."""
    has_vnni = getattr(torch.cpu, "_is_vnni_supported", lambda: False)
    has_onednn = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    return bool(has_vnni() and has_onednn and torch.backends.mkldnn.enabled)


def round_layers(module: nn.Module, spare: nn.Module | None = None) -> None:
    """Replace each linear layer under `module`, but for `spare`, by its 8-bit form."""
    for name, child in module.named_children():
        if type(child) is nn.Linear and child is not spare and child.in_features % _BLOCK == 0:
            setattr(module, name, EightBitLinear(child))
        else:
            round_layers(child, spare)


class EightBitLinear(nn.Module):
    """A linear layer with one scale for each token and one for each output.

    A few channels of a language model are far larger than the others, which a shared scale would round
    away. So inputs and weights are both rotated first. That spreads those channels and keeps the product.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self._rotation = torch.from_numpy(hadamard(_BLOCK) / math.sqrt(_BLOCK)).float()
        weights = torch.empty(layer.weight.shape, dtype=torch.int8)
        scales = torch.empty(layer.out_features, 1)
        for start in range(0, layer.out_features, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            weights[rows], scales[rows] = self._round(layer.weight[rows].detach().float())
        self._weights = weights.T.contiguous()  # each product packs them, and faster from this layout
        self._scales = scales.T
        self._bias = None if layer.bias is None else layer.bias.detach().float()

    def forward(self, inputs: Tensor) -> Tensor:
        integers, scales = self._round(inputs.flatten(end_dim=-2))
        sums = torch._int_mm(integers, self._weights)
        outputs = sums.view(torch.float32).copy_(sums)  # in place, since fresh memory is slow
        outputs.mul_(scales).mul_(self._scales)
        if self._bias is not None:
            outputs += self._bias
        return outputs.view(*inputs.shape[:-1], -1)

    def _round(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The rotated rows as integers, and the column of scales that restores them."""
        rotated = (rows.reshape(-1, _BLOCK) @ self._rotation).view(rows.shape)
        largest = torch.maximum(rotated.amax(1, keepdim=True), -rotated.amin(1, keepdim=True))
        scales = largest.clamp_(min=1e-30) / _LARGEST
        return rotated.mul_(1 / scales).round_().to(torch.int8), scales
