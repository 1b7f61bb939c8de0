"""The networks that a run starts with: fresh, or taken back out of a served model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import nn
from transformers import AutoConfig, AutoModel, AutoTokenizer

from tidegate.errors import TidegateError
from tidegate.model.engines.local import load_network
from tidegate.model.folder import WEIGHTS, ModelFolder
from tidegate_training.export.compact import expanded_state, round_as_stored
from tidegate_training.export.script import trace_encoder
from tidegate_training.models.classifier import Classifier
from tidegate_training.models.early_exit import EarlyExit
from tidegate_training.models.encoders import Encoder, Transformer, Vectors
from tidegate_training.models.ngrams import Ngrams, letters_of
from tidegate_training.models.shrink import shape_of
from tidegate_training.models.slim import Slim, SlimShape
from tidegate_training.models.tokens import prune, simplify, split_words, word_tokenizer
from tidegate_training.models.word_vectors import word_table
from tidegate_training.recipe import Recipe
from tidegate_training.specs import HeadSpec, NgramSpec, ScreenSpec, ShrinkSpec, VectorsSpec

TESTED_ENCODERS = {
    *("bert", "roberta", "xlm-roberta", "electra", "albert", "distilbert", "deberta", "deberta-v2")
}
_MOST_WORDS = 50_000


@dataclass(frozen=True)
class Start:
    tokenizer: Tokenizer
    hybrid: Classifier
    screen: Classifier | None
    shapes: dict[str, Any]
    """Enough to build these networks again; it goes into the manifest."""
    cutoffs: torch.Tensor | None = None
    """Those of a served model's screen."""


def fresh(recipe: Recipe, cleaned: Callable[[], list[str]], data: Path) -> Start:
    """`cleaned` gives the training texts, for an encoder whose vocabulary follows them."""
    torch.manual_seed(recipe.seed)
    spec = recipe.hybrid
    encoder: Encoder
    if isinstance(spec.encoder, VectorsSpec):
        sentences = split_words(cleaned(), recipe.cleaning)
        most = spec.vocabulary or _MOST_WORDS
        words, table = word_table(spec.encoder, sentences, most, data, recipe.seed)
        tokenizer, encoder = word_tokenizer(words, recipe.cleaning), Vectors(table)
        shape = {"vectors": list(table.shape)}
    else:
        tokenizer, encoder = _pruned(spec.encoder, recipe, cleaned)
        shape = encoder.model.config.to_diff_dict()
    shapes = {"encoder": shape, "head": spec.head.model_dump()}
    shapes |= recipe.model_dump(include={"ngrams", "screen"})
    return _assemble(tokenizer, encoder, shapes, recipe)


def from_served(folder: ModelFolder, recipe: Recipe) -> Start:
    shapes = folder.manifest.training["shapes"]
    task = folder.manifest.training["task"]
    if folder.manifest.labels != recipe.labels or task != recipe.task:
        raise TidegateError(
            f"to continue {folder.id}, keep its task ({task}) and labels: {folder.manifest.labels}"
        )
    if recipe.screen and not shapes["screen"] and not recipe.hybrid.shrink:
        raise TidegateError("the model to continue from has no screen; leave [screen] out")
    shapes = shapes if recipe.screen else shapes | {"screen": None}
    encoder: Encoder
    if "vectors" in shapes["encoder"]:
        encoder = Vectors(torch.randn(shapes["encoder"]["vectors"]))
    elif "slim" in shapes["encoder"]:
        encoder = Slim(SlimShape(**shapes["encoder"]["slim"]))
    else:
        encoder = Transformer(AutoModel.from_config(AutoConfig.for_model(**shapes["encoder"])))
    start = _assemble(folder.tokenizer(), encoder, shapes, recipe)
    served = load_network(folder.file(WEIGHTS))
    ngrams = None  # One for both networks, so that it is stored once.
    if shapes["ngrams"]:
        ngrams = Ngrams(start.tokenizer, len(recipe.labels), NgramSpec(**shapes["ngrams"]))
    for name, network in (("hybrid", start.hybrid), ("screen", start.screen)):
        if network:
            network.ngrams = ngrams
            state = expanded_state(getattr(served, name))
            network.load_state_dict({key: state[key] for key in network.state_dict()})
    return replace(start, cutoffs=served.cutoffs if start.screen else None)


def with_new_vocabulary(start: Start, recipe: Recipe, cleaned: Callable[[], list[str]]) -> Start:
    """Fitting leaves a pretrained encoder's word vectors alone, so its other tokens fit too."""
    tokenizer, original = _pruned(str(recipe.hybrid.encoder), recipe, cleaned)
    encoder, vectors = start.hybrid.encoder, original.words().weight.detach()
    if not isinstance(encoder, Slim) or encoder.width != original.width:
        raise TidegateError("a new vocabulary needs a shrunk model, and the `encoder` that it had")
    old, new = start.tokenizer.get_vocab(), tokenizer.get_vocab()
    was, now = torch.tensor([(old[token], new[token]) for token in old if token in new]).T
    encoder.table = nn.Embedding.from_pretrained(vectors.clone())
    round_as_stored(encoder.table)
    if start.screen:
        # The screen's vector for a new token is the one that the encoder's vector predicts.
        learned, inputs = (
            start.screen.encoder.words().weight.detach(),
            nn.functional.pad(vectors, (0, 1), value=1),
        )
        table = inputs @ torch.linalg.lstsq(inputs[now], learned[was]).solution
        start.screen.encoder = Vectors(table.index_copy(0, now, learned[was]))
    if start.hybrid.ngrams:
        start.hybrid.ngrams.letters = letters_of(tokenizer)
    shape = start.shapes["encoder"]
    shape = shape | {"slim": shape["slim"] | {"vocabulary": len(vectors)}}
    return replace(start, tokenizer=tokenizer, shapes=start.shapes | {"encoder": shape})


def narrowed(start: Start, recipe: Recipe, spec: ShrinkSpec) -> Start:
    """The same head on a narrow encoder whose layers `shrink` has yet to set, and a new screen."""
    wide = start.hybrid.encoder
    if not isinstance(wide, Transformer) or wide.model.config.model_type != "bert":
        raise TidegateError("only a BERT encoder of its full width can be shrunk")
    shape = shape_of(wide.model.config, spec)
    torch.manual_seed(recipe.seed)
    encoder = Slim(shape)
    encoder.table = wide.words()
    shapes = start.shapes | {"encoder": {"slim": shape.model_dump(), "exit_after": spec.exit_after}}
    shapes |= recipe.model_dump(include={"ngrams", "screen"})
    narrow = _assemble(start.tokenizer, encoder, shapes, recipe)
    narrow.hybrid.head, narrow.hybrid.out = start.hybrid.head, start.hybrid.out
    return narrow


def encoder_config(name: str, recipe: Recipe) -> Any:
    """Cheap, so a whole grid's encoders can be checked before any is trained."""
    config = _loaded(AutoConfig, name)
    if config.is_encoder_decoder:
        raise TidegateError(f"{name} is a {config.model_type} model, not a BERT-family encoder")
    spare = 2 * (config.model_type in ("roberta", "xlm-roberta", "camembert", "mpnet"))
    if recipe.window + spare > getattr(config, "max_position_embeddings", 514):
        raise TidegateError(f"{name} cannot read a window of {recipe.window} tokens")
    config.num_hidden_layers = min(config.num_hidden_layers, recipe.hybrid.layers or 10_000)
    return config


def _pruned(
    name: str, recipe: Recipe, cleaned: Callable[[], list[str]]
) -> tuple[Tokenizer, Transformer]:
    spec = recipe.hybrid
    tokenizer, encoder = _pretrained(name, recipe)
    simplify(tokenizer, recipe.cleaning)
    if spec.vocabulary and spec.vocabulary < tokenizer.get_vocab_size():
        tokenizer, kept = prune(tokenizer, cleaned(), spec.vocabulary, spec.scripts)
        encoder.set_words(encoder.words().weight[kept])
    return tokenizer, encoder


def _pretrained(name: str, recipe: Recipe) -> tuple[Tokenizer, Transformer]:
    config = encoder_config(name, recipe)
    tokenizer = _loaded(AutoTokenizer, name).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    # The default attention takes twice as long to train in bf16 on a CPU.
    options = {"attn_implementation": "eager"} if recipe.precision == "bf16" else {}
    encoder = Transformer(_loaded(AutoModel, name, config=config, dtype=torch.float32, **options))
    if config.model_type not in TESTED_ENCODERS:
        trace_encoder(encoder)  # If it cannot be exported, say so before the training.
    return tokenizer, encoder


def _loaded(kind: Any, name: str, **options: Any) -> Any:
    try:
        return kind.from_pretrained(name, trust_remote_code=False, **options)
    except (OSError, ValueError, TypeError) as error:
        reason = str(error).strip().splitlines()[0]
        raise TidegateError(f"cannot load the encoder {name}: {reason}") from None


def _assemble(
    tokenizer: Tokenizer, encoder: Encoder, shapes: dict[str, Any], recipe: Recipe
) -> Start:
    torch.manual_seed(recipe.seed)
    head = HeadSpec(**shapes["head"])
    hybrid: Classifier
    if isinstance(encoder, Slim):
        hybrid = EarlyExit(encoder, head, len(recipe.labels), shapes["encoder"]["exit_after"])
    else:
        hybrid = Classifier(encoder, head, len(recipe.labels))
    screen = None
    if shapes["screen"]:
        spec = ScreenSpec(**shapes["screen"])
        vectors = Vectors.narrowed(encoder.words().weight, spec.embedding_size)
        screen = Classifier(vectors, spec.head, len(recipe.labels))
    return Start(tokenizer, hybrid, screen, shapes)
