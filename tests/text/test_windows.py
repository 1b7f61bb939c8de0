import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidegate.text.lexicon import Lexicon
from tidegate.text.passages import passages
from tidegate.text.windows import bucket, cut, pack, runs_around

LEXICON = Lexicon(["the", "we"])


@given(st.integers(0, 300), st.integers(2, 40), st.integers(0, 20))
def test_every_short_run_of_tokens_is_whole_in_some_window(count, size, overlap):
    overlap = min(overlap, size // 2)
    windows = cut(list(range(count)), size, overlap)
    assert all(len(window) == min(count, size) for window in windows)
    for start in range(count - overlap):
        assert any(window[0] <= start and start + overlap <= window[-1] for window in windows)


@given(st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=100)), st.integers(128, 600))
def test_bucketing_keeps_each_window_once_and_within_the_budget(windows, budget):
    found = []
    for batch in bucket(windows, budget):
        assert batch.input_ids.size <= budget
        for row, ids, mask in zip(batch.rows, batch.input_ids, batch.attention_mask, strict=True):
            found.append((row, ids[mask == 1].tolist()))
    assert sorted(found) == list(enumerate(windows))


def test_a_few_windows_share_a_batch_and_many_do_not():
    windows = [[1] * length for length in (5, 11, 19, 30)]
    assert [batch.input_ids.shape for batch in bucket(windows, 8192)] == [(4, 32)]
    assert [batch.input_ids.shape[1] for batch in bucket(windows * 150, 8192)] == [32, 20, 12, 8]


@given(st.lists(st.integers(1, 60), max_size=12), st.integers(8, 40))
def test_every_token_is_in_a_window_whose_span_covers_its_passage(lengths, size):
    parts = [((n, n + 1), [(n, at) for at in range(length)]) for n, length in enumerate(lengths)]
    windows = list(pack(parts, size, 4))
    assert {token for _, window in windows for token in window} == {t for _, p in parts for t in p}
    for (start, end), window in windows:
        assert len(window) <= size and all(start <= n < end for n, _ in window)


@given(
    st.text(st.sampled_from("ab .!\n。\u200b\u0301"), min_size=100, max_size=400), st.integers(1, 9)
)
def test_passages_cover_the_text_in_order(text, times):
    text *= times
    covered = 0
    for start, end in passages(text, LEXICON):
        assert 0 <= start <= covered <= end and covered - start in (0, 40)
        covered = end
    assert covered == len(text)


@pytest.mark.parametrize("before", [795, 799, 1598])
def test_a_cut_where_there_is_no_space_splits_no_word(before):
    text = "好" * before + "你这个大笨蛋" + "好" * 100
    assert any("你这个大笨蛋" in text[start:end] for start, end in passages(text, LEXICON))


def test_a_wrapped_line_is_one_passage_with_the_next():
    text = "The first sentence is rather long, and it ends here. " * 2 + "One day I will\nfind you."
    assert text[slice(*list(passages(text, LEXICON))[-1])] == "One day I will\nfind you."


@pytest.mark.parametrize(("word", "count"), [("We", 3), ("Wendy", 2), ("we", 2)])
def test_a_common_word_with_a_capital_starts_a_sentence(word, count):
    text = f"This sentence is {'so ' * 40}long. No full stop follows here {word} sat down"
    assert len(list(passages(text, LEXICON))) == count


def test_runs_take_in_a_passage_and_fit_a_window():
    parts = [((n, n + 1), [n] * length) for n, length in enumerate([1, 1, 1, 1, 1, 9])]
    runs = [tokens for _, tokens in runs_around(parts, (3, 4), 8)]
    assert runs == [[1, 2, 3], [2, 3], [2, 3, 4], [3], [3, 4]]
