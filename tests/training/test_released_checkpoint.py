"""`released/hybrid.safetensors` is what commit 571bdfb saved after `three_steps`."""

from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from tidegate.errors import TidegateError
from tidegate_training.checkpoint import restore


def start():
    network = nn.Linear(3, 2)
    for weights in network.parameters():
        nn.init.constant_(weights, 0.5)
    return network, torch.optim.AdamW(network.parameters(), lr=0.1)


def three_steps(network, optimizer):
    for _ in range(3):
        optimizer.zero_grad()
        network(torch.arange(6.0).view(2, 3)).square().sum().backward()
        optimizer.step()


def test_a_released_checkpoint_goes_on_as_if_never_stopped():
    resumed, unbroken = start(), start()
    progress = restore(Path(__file__).parent / "released/hybrid.safetensors", *resumed)
    assert (progress.done, progress.losses, progress.finished) == (3, [3.0, 2.0, 1.0], False)
    assert progress.scores.tolist() == [[0.25, 0.75]]
    for pair in (resumed, unbroken, unbroken):
        three_steps(*pair)
    torch.testing.assert_close(resumed[0].state_dict(), unbroken[0].state_dict())


def test_a_checkpoint_of_a_later_format_is_refused(tmp_path):
    save_file({"scores": torch.zeros(1)}, tmp_path / "later", {"format": "2", "progress": "{}"})
    with pytest.raises(TidegateError, match="newer Tidegate"):
        restore(tmp_path / "later", *start())
