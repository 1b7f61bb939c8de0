"""Builds and changes tokenizers: whole words, stop words and stems, and a pruned vocabulary."""

import json
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any

import regex
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors

from tidegate_training.parallel import in_chunks
from tidegate_training.recipe import Cleaning

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
_LETTER = r"[\p{L}\p{M}\p{N}]"
_COMMON_LETTERS_COVER = 0.995


def simplifier(cleaning: Cleaning) -> list[Any]:
    """Normalizers that drop stop words and cut suffixes."""
    patterns = []
    if cleaning.stop_words:
        patterns.append(rf"(?i)(?<!{_LETTER})(?:{'|'.join(cleaning.stop_words)})(?!{_LETTER}) ?")
    if cleaning.suffixes:
        patterns.append(rf"(?i)(?<={_LETTER * 3})(?:{'|'.join(cleaning.suffixes)})(?!{_LETTER})")
    return [normalizers.Replace(Regex(pattern), "") for pattern in patterns]


def simplify(tokenizer: Tokenizer, cleaning: Cleaning) -> None:
    if cleaning.lower_case:  # In place of its own normalizer, whose work the cleaning has done.
        tokenizer.normalizer = normalizers.Lowercase()
    if steps := simplifier(cleaning):
        own = [tokenizer.normalizer] if tokenizer.normalizer else []
        tokenizer.normalizer = normalizers.Sequence(steps + own)


def word_tokenizer(words: Sequence[str], cleaning: Cleaning) -> Tokenizer:
    vocabulary = {word: number for number, word in enumerate([*SPECIAL, *words])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="[UNK]"))
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    _frame(tokenizer, ["[CLS]", "[SEP]"])
    simplify(tokenizer, cleaning)
    return tokenizer


def split_words(texts: Sequence[str], cleaning: Cleaning) -> list[list[str]]:
    """Each text's words, as a `word_tokenizer` finds them."""
    tokenizer = word_tokenizer([], cleaning)
    normal = map(tokenizer.normalizer.normalize_str, texts)
    return [[word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(t)] for t in normal]


def prune(
    tokenizer: Tokenizer, texts: Sequence[str], size: int, scripts: Sequence[str] = ()
) -> tuple[Tokenizer, list[int]]:
    """A tokenizer of about `size` tokens, and their old ids. The order of ids is kept.

    First come the letters of the texts, so that any word in them can be spelled. Then the tokens
    that the texts use, and then unused ones in the same alphabet, for words yet to come.

    With `scripts`, half of the tokens are the likeliest of those scripts, used or not.
    """
    ids = tokenizer.get_vocab()
    used: Counter[str] = Counter()
    for own in in_chunks(
        lambda part: [Counter(chain(*(found.tokens for found in tokenizer.encode_batch(part))))],
        texts,
    ):
        used.update(own)
    letters: Counter[str] = Counter()
    for token, count in used.items():
        for letter in token if token in ids else "":
            letters[letter] += count
    alphabet = _commonest(letters)
    kept = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    kept |= {token for letter in letters for token in (letter, "##" + letter) if token in ids}
    kept.update(_likeliest(ids, scripts, size // 2))
    unused = sorted((token for token in ids if alphabet.issuperset(token)), key=ids.__getitem__)
    for token in chain((token for token, _ in used.most_common() if token in ids), unused):
        if len(kept) < size:
            kept.add(token)
    stated = json.loads(tokenizer.to_str())
    order = _restrict(stated, kept, ids)
    pruned = Tokenizer.from_str(json.dumps(stated))
    _frame(pruned, tokenizer.encode("").tokens)
    return pruned, [ids[token] for token in order]


def _likeliest(ids: dict[str, int], scripts: Sequence[str], count: int) -> list[str]:
    """Each script's lower-case tokens with the lowest ids, more of a script that has more."""
    places: dict[str, float] = {}
    for script in scripts:
        pattern = regex.compile(rf"(?:▁|##)?\p{{Script_Extensions={script}}}+")
        own = [token for token in ids if token == token.lower() and pattern.fullmatch(token)]
        for rank, token in enumerate(sorted(own, key=ids.__getitem__)):
            places[token] = rank / len(own) ** 0.7
    return sorted(places, key=places.__getitem__)[:count]


def _commonest(letters: Counter[str]) -> set[str]:
    alphabet, left = set(), _COMMON_LETTERS_COVER * letters.total()
    for letter, count in letters.most_common():
        if left > 0:
            alphabet.add(letter)
        left -= count
    return alphabet


def _restrict(stated: dict[str, Any], kept: set[str], ids: dict[str, int]) -> list[str]:
    """Cut a tokenizer's JSON down to these tokens, and return them in their new order."""
    model = stated["model"]
    if model["type"] == "BPE":  # A token is reached only through the pair that merges into it.
        for pair in reversed(model["merges"]):
            if "".join(pair) in kept:
                kept.update(pair)
        model["merges"] = [pair for pair in model["merges"] if {*pair, "".join(pair)} <= kept]
    order = sorted(kept, key=ids.__getitem__)
    numbers = {token: number for number, token in enumerate(order)}
    if model["type"] == "Unigram":
        model["unk_id"] = numbers[model["vocab"][model["unk_id"]][0]]
        model["vocab"] = [entry for entry in model["vocab"] if entry[0] in kept]
    else:
        model["vocab"] = {token: numbers[token] for token in order if token in model["vocab"]}
    for token in stated["added_tokens"]:
        token["id"] = numbers[token["content"]]
    return order


def _frame(tokenizer: Tokenizer, frame: list[str]) -> None:
    tokenizer.post_processor = processors.TemplateProcessing(
        single=[*frame[:1], "$A", *frame[1:]],
        special_tokens=[(token, tokenizer.token_to_id(token)) for token in set(frame)],
    )
