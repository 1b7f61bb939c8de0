"""The words that a model knows, commonest first: what tells a disguise from a product code."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

USUAL_RANK = 10_000
"""A near miss is often a name or a rare word, so it is repaired only to a word above this."""

_LONGEST_WORD = 15
_ENDING = 4
# A lexicon holds common misspellings too ("tht"), each far rarer than its word.
_TIMES_RARER, _COMMONEST_MISSPELLING = 8, 2000
_UNKNOWN_LETTER_COST = 6.0
_UNKNOWN_WORD_COST = 6.0
# Nearly any two or three letters are a rare word of some language, so short words must be common.
_WORST_RANK_BY_LENGTH = {1: 0, 2: 1500, 3: 10_000}
_ADDED_RANK = 1500
_VOWEL = re.compile("[aeiou]")
_REPEAT = re.compile(r"(.)\1+")


class Lexicon:
    def __init__(self, words: Iterable[str], rare: Iterable[str] = ()) -> None:
        """`rare` words are spelled right and need no repair, but nothing is repaired to them."""
        self._ranks = {word: rank for rank, word in enumerate(words)}
        self._spelled_right = {*self._ranks, *rare}

    def __contains__(self, word: str) -> bool:
        return word.lower() in self._ranks

    def __len__(self) -> int:
        return len(self._ranks)

    def with_words(self, words: Iterable[str]) -> Lexicon:
        """A copy in which these words are at least fairly common."""
        wider = Lexicon([], self._spelled_right)
        added = {word: min(self._ranks.get(word, _ADDED_RANK), _ADDED_RANK) for word in words}
        wider._ranks = self._ranks | added
        wider._spelled_right.update(added)
        return wider

    def count(self, words: Iterable[str]) -> int:
        """How many of these are known. They must be in lower case."""
        return sum(map(self._ranks.__contains__, words))

    def unknown(self, words: Iterable[str]) -> list[str]:
        return [word for word in words if word.lower() not in self._spelled_right]

    def rank(self, word: str) -> float:
        """0 for the commonest word, infinity for an unknown one."""
        return self._ranks.get(word.lower(), math.inf)

    def shortenings(self, word: str) -> list[str]:
        """The known words that dropping repeated letters makes of this one, the fullest first."""
        word = word.lower()
        bare = _REPEAT.sub(r"\1", word)
        fuller = [known for known in self._doubled.get(bare, ()) if _is_within(known, word)]
        return sorted(fuller, key=len, reverse=True) + [bare] * (bare in self._ranks)

    def with_vowels(self, words: Iterable[str]) -> dict[str, list[str]]:
        """For those that lack a vowel, the words that each may be, the commonest first."""
        return {word: self._by_skeleton[word] for word in self._by_skeleton.keys() & words}

    def segment(self, letters: str) -> tuple[list[str], float]:
        """Split run-together ASCII letters into the likeliest words, in linear time.

        Also returns the cost of a letter, which is about 2 for real words and 6 for noise: a word
        costs the logarithm of its rank (Zipf's law). Letters that fit no word stay joined.
        """
        lower, cost_of, longest = letters.lower(), self._costs.get, self._longest_by_ending.get
        costs, starts = [0.0], [0]
        unknown, unknown_start = math.inf, 0
        for end in range(1, len(letters) + 1):
            if costs[-1] + _UNKNOWN_WORD_COST < unknown:
                unknown, unknown_start = costs[-1] + _UNKNOWN_WORD_COST, end - 1
            unknown += _UNKNOWN_LETTER_COST
            best, best_start = unknown, unknown_start
            reach = longest(lower[end - _ENDING : end], _ENDING - 1)
            for start in range(max(0, end - reach), end):
                if (cost := cost_of(lower[start:end])) and costs[start] + cost < best:
                    best, best_start = costs[start] + cost, start
            costs.append(best)
            starts.append(best_start)
        words = []
        end = len(letters)
        while end:
            words.append(letters[starts[end] : end])
            end = starts[end]
        return words[::-1], costs[-1] / len(letters)

    @cached_property
    def _costs(self) -> dict[str, float]:
        return {
            word: math.log(rank + 1) + 3
            for word, rank in self._ranks.items()
            if word.isascii() and rank < _WORST_RANK_BY_LENGTH.get(len(word), math.inf)
        } | {"a": 5.0, "i": 5.0, "u": 8.0}

    @cached_property
    def _longest_by_ending(self) -> dict[str, int]:
        """Most runs of letters end no word, which spares `segment` most of its search."""
        words = sorted(self._costs, key=len)
        return {w[-_ENDING:]: len(w) for w in words if _ENDING <= len(w) <= _LONGEST_WORD}

    @cached_property
    def _by_skeleton(self) -> dict[str, list[str]]:
        words = defaultdict(list)
        for word, rank in self._ranks.items():
            if rank < USUAL_RANK and len(word) > 3 and word.isascii():
                places = (vowel.start() for vowel in _VOWEL.finditer(word, 1))
                for skeleton in {word[:at] + word[at + 1 :] for at in places}:
                    if self.rank(skeleton) > max(_TIMES_RARER * rank, _COMMONEST_MISSPELLING):
                        words[skeleton].append(word)
        return dict(words)

    @cached_property
    def _doubled(self) -> dict[str, list[str]]:
        """The words with a doubled letter, by their spelling without it."""
        words = defaultdict(list)
        for word in filter(_REPEAT.search, self._ranks):
            words[_REPEAT.sub(r"\1", word)].append(word)
        return words


def _is_within(part: str, whole: str) -> bool:
    letters = iter(whole)
    return all(letter in letters for letter in part)
