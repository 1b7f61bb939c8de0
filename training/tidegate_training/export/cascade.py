"""The exported modules: `(input_ids, attention_mask) -> (calibrated scores, tier)`."""

import torch
from torch import Tensor, nn

SCREEN_CEILING = 0.1
BAND = 0.25
"""In the screen's logits: the stretch above its cut-off over which the two scores are blended."""


class Calibrated(nn.Module):
    """An encoder and a head, with a line for each label that makes its logits honest."""

    slope: Tensor
    intercept: Tensor

    def __init__(self, encoder: nn.Module, head: nn.Module, labels: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = head
        self.register_buffer("slope", torch.ones(labels))
        self.register_buffer("intercept", torch.zeros(labels))

    def forward(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        # Batches are padded to a few lengths; the columns that no row uses cost time.
        length = int(mask.sum(1).max())
        input_ids, mask = input_ids[:, :length].long(), mask[:, :length]
        logits: Tensor = self.head(self.encoder(input_ids, mask).float(), mask)
        return logits * self.slope + self.intercept


class HybridAlone(nn.Module):
    def __init__(self, hybrid: Calibrated) -> None:
        super().__init__()
        self.hybrid = hybrid

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, Tensor]:
        scores = self.hybrid(input_ids, attention_mask).sigmoid()
        return scores, torch.ones_like(input_ids[:, :1])


class Cascade(nn.Module):
    """The screen settles what is plainly fine, and the hybrid reads the rest."""

    cutoffs: Tensor

    def __init__(self, screen: Calibrated, hybrid: Calibrated) -> None:
        super().__init__()
        self.screen = screen
        self.hybrid = hybrid
        self.ceiling = SCREEN_CEILING
        self.band = BAND
        self.register_buffer("cutoffs", torch.zeros_like(screen.slope))

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.screen(input_ids, attention_mask)
        # Keeps the screen's order, below every review threshold.
        scores = self.ceiling * torch.tanh(logits.sigmoid() / self.ceiling)
        trust = ((logits - self.cutoffs).amax(1, keepdim=True) / self.band).clamp(0, 1)
        passed = trust[:, 0].nonzero()[:, 0]
        if passed.numel() > 0:
            close = self.hybrid(input_ids[passed], attention_mask[passed]).sigmoid()
            scores[passed] = torch.lerp(scores[passed], close, trust[passed])
        return scores, (trust > 0).to(torch.int32)
