"""The networks that a run starts with: pretrained, or taken back out of a served model."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModel, AutoTokenizer

from tidegate.engines.local import load_network
from tidegate.errors import TidegateError
from tidegate.model_folder import WEIGHTS, ModelFolder
from tidegate_training.export.compact import expanded_state
from tidegate_training.models.classifier import Classifier
from tidegate_training.models.encoders import Embeddings, Transformer
from tidegate_training.recipe import HeadSpec, Recipe, ScreenSpec


@dataclass(frozen=True)
class Start:
    tokenizer: Tokenizer
    hybrid: Classifier
    screen: Classifier | None
    shapes: dict[str, Any]
    """Enough to build these networks again; it goes into the manifest."""
    cutoffs: torch.Tensor | None = None
    """Those of a served model's screen."""


def from_pretrained(recipe: Recipe) -> Start:
    name = recipe.hybrid.encoder
    try:
        tokenizer = AutoTokenizer.from_pretrained(name).backend_tokenizer
        # Dropout is slow on a CPU, and a pass or two does not overfit.
        model = AutoModel.from_pretrained(
            name, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0
        )
    except (OSError, ValueError, TypeError) as error:
        reason = str(error).splitlines()[0]
        raise TidegateError(f"cannot load the encoder {name}: {reason}") from None
    shapes = {
        "encoder": model.config.to_diff_dict(),
        "head": recipe.hybrid.head.model_dump(),
        "screen": recipe.screen and recipe.screen.model_dump(),
    }
    return _assemble(tokenizer, Transformer(model), shapes, recipe)


def from_served(folder: ModelFolder, recipe: Recipe) -> Start:
    if folder.manifest.labels != recipe.labels:
        raise TidegateError(f"to continue {folder.id}, keep its labels: {folder.manifest.labels}")
    shapes = folder.manifest.training
    encoder = Transformer(AutoModel.from_config(AutoConfig.for_model(**shapes["encoder"])))
    start = _assemble(folder.tokenizer(), encoder, shapes, recipe)
    served = load_network(folder.file(WEIGHTS))
    for name, network in (("hybrid", start.hybrid), ("screen", start.screen)):
        if network:
            state = expanded_state(getattr(served, name))
            # With the calibration folded in, the network starts at the scores that are served.
            state["head.out.weight"] = state["head.out.weight"] * state["slope"][:, None]
            state["head.out.bias"] = state["head.out.bias"] * state["slope"] + state["intercept"]
            network.load_state_dict({key: state[key] for key in network.state_dict()})
    return replace(start, cutoffs=served.cutoffs if start.screen else None)


def _assemble(
    tokenizer: Tokenizer, encoder: Transformer, shapes: dict[str, Any], recipe: Recipe
) -> Start:
    torch.manual_seed(recipe.seed)
    hybrid = Classifier(encoder, HeadSpec(**shapes["head"]), len(recipe.labels))
    screen = None
    if recipe.screen:
        if not shapes["screen"]:
            raise TidegateError("the model to continue from has no screen; leave [screen] out")
        spec = ScreenSpec(**shapes["screen"])
        embeddings = Embeddings(encoder.word_vectors(), spec.embedding_size)
        screen = Classifier(embeddings, spec.head, len(recipe.labels))
    return Start(tokenizer, hybrid, screen, shapes if screen else shapes | {"screen": None})
