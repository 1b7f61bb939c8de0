import pytest

from tidegate.model.folder import ModelFolder
from tidegate.text.language import Languages
from tidegate.text.lexicon import Lexicon
from tidegate.text.reader import HYBRID_TOKENS
from tidegate.text.variants import variants

WORDS = "what a the is this of you and nice day party porty clown true"
LEXICON = Lexicon(WORDS.split())
ENGLISH = "the whole street came out to watch the parade this morning"
GERMAN = "und danach haben wir alle zusammen im Garten gegessen und getrunken"


def of(text, codes=("en", "de")):
    return variants(text, LEXICON, Languages(codes, LEXICON))


@pytest.mark.parametrize(
    "text",
    [ENGLISH, GERMAN, "nice 👏 day 👏👏", "wir sind hier im clwn", "this is être", "@clwn is nice"],
)
def test_an_ordinary_comment_has_none(text):
    assert of(text) == []


@pytest.mark.parametrize("parts", [[ENGLISH, GERMAN], [GERMAN, ENGLISH]])
def test_a_comment_is_cut_where_its_language_changes(parts):
    first, second = of(" ".join(parts))
    assert f"{first} {second}" == " ".join(parts)
    assert abs(len(first.split()) - len(parts[0].split())) <= 1
    assert of(" ".join(parts), ["en"]) == []


def test_emoji_between_words_go_and_the_last_stays():
    [plain] = of("what 👏 a🔥nice 🎉🎉 day 🤡")
    assert plain.split() == ["what", "a", "nice", "day", "🤡"]


def test_a_doubtful_vowel_is_read_both_ways():
    assert of("Ths prty is nice") == ["this party is nice", "this porty is nice"]


def test_a_variant_does_not_bring_back_what_a_rule_hides():
    reader = ModelFolder.find("multi").reader()
    [hidden] = reader.read(
        [f"{ENGLISH} clown {GERMAN}"], lambda _, text: text.replace(" clown", "")
    )
    [plain] = reader.read([f"{ENGLISH} {GERMAN}"])
    assert hidden.windows == plain.windows and len(plain.windows) == 3


def test_variants_leave_a_comment_within_what_the_hybrid_reads():
    reader = ModelFolder.find("multi").reader()
    text = " ".join(f"{number} ths 👏 tht" for number in range(55))
    [once], [reading] = reader.read_once([text]), reader.read([text])
    assert len(reading.windows) > len(once.windows)
    assert sum(map(len, reading.windows)) <= HYBRID_TOKENS
