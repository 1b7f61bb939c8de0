"""Terms, link domains and patterns, matched as whole words in cleaned text, in linear time."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, Literal, Self

import re2
import regex
from ahocorasick_rs import AhoCorasick
from pydantic import AfterValidator, Field, StringConstraints, model_validator

from tidegate.toml_file import Name, Strict

# Words in these scripts have no spaces between them, or carry their particles.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_INSIDE_A_WORD = regex.compile(rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}ー]]{{2}}", regex.V1)
_IDLE_GAP = regex.compile(rf"(?<=[{_UNSPACED}])(?<!\p{{Hangul}})[ .*·•]++(?=[{_UNSPACED}])")
_EDGE = rf"[^\pL\pM\pN]|[{_UNSPACED}]"
# Each keeps the text's length, so that a match has the same place in the text as it was.
_FOLDED = str.maketrans("İıς’-_", "iiσ'  ")
_HOST = regex.compile(rf"[[\p{{L}}\p{{N}}.\-]--[{_UNSPACED}]]++", regex.V1)
_HIDDEN_DOT = re.compile(r" ?[\[({](?:\.|dot)[\])}] ?| dot |。", re.IGNORECASE)
_MOST_HOST_PARTS = 10
_LONGEST_WRITTEN = 40_000
_LINK_START = re.compile(r"^(?:\w+://)?(?:\*?\.|www\.)?")


@functools.lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    options = re2.Options()
    options.case_sensitive = options.log_errors = False
    try:
        re2.compile(pattern, options)
        return re2.compile(f"(?:^|{_EDGE})({pattern})(?:$|{_EDGE})", options)
    except re2.error as error:
        reason = error.args[0].decode() if isinstance(error.args[0], bytes) else error
        raise ValueError(f"not an RE2 pattern, which cannot look back or ahead: {reason}") from None


def _pattern(pattern: str) -> str:
    if _compiled(pattern).fullmatch(""):
        raise ValueError("this pattern matches every comment")
    return pattern


def _domain(stated: str) -> str:
    domain = _LINK_START.sub("", stated.lower()).rstrip("/")
    if "." not in domain or not _HOST.fullmatch(domain):
        raise ValueError("a domain has no path, and looks like example.com")
    return domain


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]


class Rule(Strict):
    name: Name
    action: Literal["flag", "review", "ignore"]
    """`ignore` hides what matched from the model."""
    terms: list[Text] = []
    domains: list[Annotated[Text, AfterValidator(_domain)]] = []
    patterns: list[Annotated[Text, AfterValidator(_pattern)]] = []
    severity: int = Field(default=1, ge=1, le=100)
    enabled: bool = True

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        if self.enabled and not (self.terms or self.domains or self.patterns):
            raise ValueError("a rule needs terms, domains or patterns")
        return self


class Matcher:
    """`clean` is what comments go through, so that a term is spelled as its matches will be."""

    def __init__(self, rules: Sequence[Rule], clean: Callable[[str], str]) -> None:
        self._rules = rules
        by_term, self._by_domain = defaultdict(list), defaultdict(list)
        for number, rule in enumerate(rules):
            for term in filter(None, {_tight(form) for form in _forms(rule.terms, clean)}):
                by_term[term].append(number)
            for domain in rule.domains:
                self._by_domain[domain].append(number)
        self._terms = AhoCorasick(list(by_term))
        self._by_term = list(by_term.values())
        self._patterns = [(n, _compiled(p)) for n, rule in enumerate(rules) for p in rule.patterns]

    def matching(self, text: str, written: str) -> list[Rule]:
        """The rules that match a cleaned text, in the policy's order.

        Cleaning may split a host into words, so domains are also sought in the text as `written`.
        """
        found = {number for number, *_ in self._words(_tight(text))}
        if self._by_domain:
            both = _HIDDEN_DOT.sub(".", f"{text} {written[:_LONGEST_WRITTEN]}")
            found.update(number for number, *_ in self._hosts(both))
        found.update(number for number, pattern in self._patterns if pattern.search(text))
        return [self._rules[number] for number in sorted(found)]

    def without_matches(self, passage: str) -> str:
        spans = [match[1:] for match in (*self._words(_fold(passage)), *self._hosts(passage))]
        for _, pattern in self._patterns:
            position = 0
            while (match := pattern.search(passage, position)) and match.end(1) > position:
                spans.append(match.span(1))
                position = match.end(1)
        kept, position = [], 0
        for start, end in sorted(spans):
            kept.append(passage[position:start])
            position = max(position, end)
        return " ".join([*kept, passage[position:]])

    def _words(self, folded: str) -> Iterator[tuple[int, int, int]]:
        """Each match's rule, start and end."""
        for term, start, end in self._terms.find_matches_as_indexes(folded, overlapping=True):
            starts_inside = start and _INSIDE_A_WORD.match(folded, start - 1)
            if not starts_inside and not _INSIDE_A_WORD.match(folded, end - 1):
                yield from ((number, start, end) for number in self._by_term[term])

    def _hosts(self, text: str) -> Iterator[tuple[int, int, int]]:
        for host in _HOST.finditer(text) if self._by_domain and "." in text else ():
            parts = host[0].lower().strip(".").split(".")[-_MOST_HOST_PARTS:]
            parts[-1] = parts[-1].partition("-")[0]
            for first in range(len(parts) - 1):
                for number in self._by_domain.get(".".join(parts[first:]), ()):
                    yield number, host.start(), host.end()


def _forms(terms: Sequence[str], clean: Callable[[str], str]) -> Iterator[str]:
    """Capitals may spell a word otherwise, as "SS" does "ß"."""
    return (clean(form) for term in terms for form in {term, term.casefold()})


def _tight(text: str) -> str:
    folded = _fold(text)
    if not folded.isascii():
        folded = _IDLE_GAP.sub("", folded)
    return " ".join(folded.split()) if "  " in folded else folded.strip()


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower().replace("-", " ").replace("_", " ")
    return text.translate(_FOLDED).lower().replace("ς", "σ")
