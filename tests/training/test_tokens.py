import random

import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

from tidegate import TidegateError
from tidegate.text.tokens import Tokens
from tidegate_training.models.skip_gram import learn_vectors
from tidegate_training.models.tokens import prune, split_words
from tidegate_training.models.word_vectors import word_table
from tidegate_training.recipe import Cleaning
from tidegate_training.specs import VectorsSpec

BANGLA = ["আমি তোমাকে ভালোবাসি", "তুমি খুব ভালো মানুষ", "বইগুলো খুব সুন্দর"]
OTHERS = ["the river was calm", "читать хорошую книгу", "music and bread"]
KINDS = {
    "wordpiece": (models.WordPiece, trainers.WordPieceTrainer, pre_tokenizers.Whitespace, {}),
    "bpe": (models.BPE, trainers.BpeTrainer, pre_tokenizers.ByteLevel, {}),
    "unigram": (
        models.Unigram,
        trainers.UnigramTrainer,
        pre_tokenizers.Metaspace,
        {"unk_token": "[UNK]"},
    ),
}


def trained(kind):
    model, trainer, splitter, options = KINDS[kind]
    whole = Tokenizer(model())
    whole.pre_tokenizer = splitter()
    special = ["[PAD]", "[UNK]", "<s>", "</s>"]
    training = trainer(special_tokens=special, show_progress=False, **options)
    whole.train_from_iterator((OTHERS + BANGLA) * 5, training)
    whole.post_processor = processors.RobertaProcessing(("</s>", 3), ("<s>", 2))
    return whole


@pytest.mark.parametrize("kind", KINDS)
def test_remembered_words_give_the_tokenizers_own_tokens(kind, monkeypatch):
    monkeypatch.setattr("tidegate.text.tokens._MOST_REMEMBERED", 5)
    tokenizer = trained(kind)
    texts = [*OTHERS[::2], "bread was calm", "the " + "river" * 9 + " was the river", ""]
    expected = [tokenizer.encode(text, add_special_tokens=False).ids for text in texts]
    tokens = Tokens(tokenizer)
    assert [tokens.of([text])[0] for text in texts] == tokens.of(texts) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_a_pruned_tokenizer_reads_its_texts_as_before_with_fewer_tokens(kind):
    whole = trained(kind)
    pruned, old_ids = prune(whole, BANGLA, 1000)
    assert len(old_ids) == pruned.get_vocab_size() < 0.7 * whole.get_vocab_size()
    for text in [*BANGLA, "মানুষ তুমি ভালোবাসি"]:
        assert [old_ids[token] for token in pruned.encode(text).ids] == whole.encode(text).ids
    assert max(pruned.encode(" ".join(OTHERS)).ids) < len(old_ids)


def test_stop_words_and_suffixes_go_only_as_whole_words_and_endings():
    cleaning = Cleaning(stop_words=["খুব", "the"], suffixes=["কে", "s", "ings"])
    texts = ["তোমাকে খুব খুবই", "The theory of endings is"]
    assert split_words(texts, cleaning) == [["তোমা", "খুবই"], ["theory", "of", "end", "is"]]


@pytest.mark.parametrize("kind", ["learned", "word2vec", "fasttext"])
def test_word_vectors_are_seeded_and_leave_out_the_words_of_one_text(kind, tmp_path):
    sentences = [["tea", "bread"], ["tea", "bread", "tea"], ["secret", "secret"]]
    first, second = (
        word_table(VectorsSpec(kind=kind, size=4), sentences, 9, tmp_path, 0) for _ in range(2)
    )
    assert first[0] == ["tea", "bread"] and first[1].shape == (6, 4)
    assert torch.equal(first[1], second[1])


def test_glove_gives_its_vectors_also_for_words_that_training_lacks(tmp_path):
    (tmp_path / "glove.txt").write_text("tea 1 0 2\nriver -1 2 0\n")
    spec = VectorsSpec(kind="glove", file="glove.txt")
    words, table = word_table(spec, [["jam", "tea"]] * 2, 9, tmp_path, 0)
    assert words == ["jam", "tea", "river"]
    assert torch.allclose(table[5:] / table[5, 0], torch.tensor([[1.0, 0, 2], [-1, 2, 0]]))
    (tmp_path / "glove.txt").write_text("not vectors\n")
    with pytest.raises(TidegateError, match="not GloVe"):
        word_table(spec, [["tea"]], 9, tmp_path, 0)


@pytest.mark.parametrize("subwords", [False, True])
def test_words_that_keep_the_same_company_get_like_vectors(subwords):
    chance = random.Random(0)
    topics = [[f"{chance.getrandbits(24):x}" for _ in range(30)] for _ in range(8)]
    sentences = [chance.sample(chance.choice(topics), 8) for _ in range(1500)]
    vectors = learn_vectors(sentences, 16, 0, subwords=subwords)
    table = torch.stack([torch.from_numpy(vectors[word]) for words in topics for word in words])
    table = torch.nn.functional.normalize(table)
    nearest = (table @ table.T).fill_diagonal_(-1).argmax(1)
    assert torch.equal(nearest // 30, torch.arange(240) // 30)
