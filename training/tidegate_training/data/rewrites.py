"""New texts for an ensemble to label: training rows, spliced and with some of their words changed.

On the rows that it was fitted to, a teacher mostly repeats their labels. What else it knows, such
as a language's other insults, shows only on texts that it has not seen.
"""

import hashlib
import json
import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from transformers import AutoModelForMaskedLM, AutoTokenizer

from tidegate.text.windows import bucket
from tidegate_training.data.sources import Examples
from tidegate_training.models.start import loaded
from tidegate_training.recipe import Recipe, RewriteSpec

_SPLICED_SHARE = 0.35
# Rows that stand this near each other are most likely in one language.
_NEIGHBOURS = 60
_MASKED_SHARES = (0.08, 0.35)
_LIKELIEST = 30


def rewrites(
    parts: Sequence[Examples], recipe: Recipe, spec: RewriteSpec, work: Path
) -> list[Examples]:
    """Unlabelled rows, from each source by its share of an epoch. Kept in `work`."""
    chance = random.Random(recipe.seed)
    weights = np.array([one.source.rewrites * one.source.passes * len(one.texts) for one in parts])
    counts = (spec.rows * weights / weights.sum()).astype(int)
    drafts = [
        _draft(part.texts, chance)
        for part, count in zip(parts, counts, strict=True)
        for _ in range(count)
    ]
    question = json.dumps([spec.model, recipe.window, recipe.seed, drafts])
    cache = work / f"rewrites.{hashlib.sha256(question.encode()).hexdigest()[:12]}.json"
    with FileLock(work / "rewrites.lock"):
        if not cache.exists():
            partial = cache.with_suffix(".partial")
            partial.write_text(json.dumps(_refilled(drafts, spec.model, recipe)), "utf-8")
            partial.replace(cache)
    texts = json.loads(cache.read_bytes())
    return [
        replace(
            part.pick(np.zeros(count, np.intp)),
            source=part.source.model_copy(update={"passes": 1}),
            texts=texts[end - count : end],
            targets=np.full((count, len(recipe.labels)), np.nan, np.float32),
        )
        for part, count, end in zip(parts, counts, counts.cumsum(), strict=True)
    ]


def _draft(texts: Sequence[str], chance: random.Random) -> str:
    row = chance.randrange(len(texts))
    if chance.random() > _SPLICED_SHARE:
        return texts[row]
    other = texts[(row + chance.randint(1, _NEIGHBOURS)) % len(texts)]
    return f"{texts[row][: _cut(texts[row], chance)]} {other[_cut(other, chance) :].lstrip()}"


def _cut(text: str, chance: random.Random) -> int:
    """A place between words, where the script has spaces."""
    at = chance.randint(0, len(text))
    space = text.find(" ", at, at + 15)
    return at if space < 0 else space


@torch.inference_mode()
def _refilled(texts: Sequence[str], name: str, recipe: Recipe) -> list[str]:
    """A masked language model puts another likely token in the place of some."""
    device, dtype = ("cuda", torch.float16) if torch.cuda.is_available() else ("cpu", torch.float32)
    tokenizer = loaded(AutoTokenizer, name)
    model = loaded(AutoModelForMaskedLM, name, dtype=dtype).to(device).eval()
    special = torch.tensor(tokenizer.all_special_ids, device=device)
    splitter = tokenizer.backend_tokenizer
    splitter.no_padding()
    splitter.enable_truncation(recipe.window)
    windows = [found.ids for found in splitter.encode_batch_fast(texts)]
    masked: torch.Tensor
    # Scoring the whole vocabulary at the other places would cost as much as all the layers.
    model.get_output_embeddings().register_forward_pre_hook(lambda _, states: states[0][masked])
    torch.manual_seed(recipe.seed)
    for batch in bucket(windows, 2048 if device == "cpu" else 16_384):
        ids, mask = (
            torch.from_numpy(array).long().to(device)
            for array in (batch.input_ids, batch.attention_mask)
        )
        shares = torch.empty(len(ids), 1, device=device).uniform_(*_MASKED_SHARES)
        masked = (torch.rand(ids.shape, device=device) < shares) & (mask > 0)
        masked &= ~torch.isin(ids, special)
        if not masked.any():
            continue
        logits = model(ids.masked_fill(masked, tokenizer.mask_token_id), mask).logits
        logits.scatter_(1, ids[masked][:, None], -torch.inf).index_fill_(1, special, -torch.inf)
        best, tokens = logits.topk(min(_LIKELIEST, logits.shape[1]))
        ids[masked] = tokens.gather(1, best.float().softmax(1).multinomial(1))[:, 0]
        for row, own in zip(batch.rows.tolist(), ids.tolist(), strict=True):
            windows[row] = own[: len(windows[row])]
    changed: list[str] = splitter.decode_batch(windows)
    return changed
