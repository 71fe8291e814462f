"""Matrix products, which take most of a fit's time, by the faster of torch's two processor libraries."""

import torch
from torch import Tensor

# Below this many multiplications, calling oneDNN costs more than it saves.
LARGE_PRODUCT = 1_500_000
HAS_ONEDNN = torch.backends.mkldnn.is_available()


def multiply(left: Tensor, right: Tensor) -> Tensor:
    """``left @ right``, for two matrices or two equally long batches of them.

    The operator calls MKL, which leaves half of an AMD processor's vector width unused. oneDNN's linear
    layer, which is what `torch.compile` emits, uses all of it at the same precision. It has no
    gradient, so it serves only where autograd is off.
    """
    rows, inner, columns = *left.shape[-2:], right.shape[-1]
    suits_onednn = HAS_ONEDNN and left.is_cpu and left.dtype == torch.float32 and not torch.is_grad_enabled()
    if rows * inner * columns < LARGE_PRODUCT or not suits_onednn:
        return torch.bmm(left, right) if left.ndim == 3 else torch.mm(left, right)
    if left.ndim == 2:
        return _onednn(left, right)
    if left.shape[0] == 1:
        return _onednn(left, right[0])
    return torch.stack([_onednn(*pair) for pair in zip(left, right, strict=True)])


def _onednn(left: Tensor, right: Tensor) -> Tensor:
    # It has fast kernels only for a matrix without gaps, in either order.
    weight = right.T
    if not (weight.is_contiguous() or right.is_contiguous()):
        weight = right.contiguous().T
    return torch.ops.mkldnn._linear_pointwise.default(left, weight, None, "none", [], "")
