import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidegate.text.clean import clean, in_words, name_emoji
from tidegate.text.letters import as_displayed
from tidegate.text.lexicon import Lexicon

WORDS = (
    "the you a is are and to of it good god such loser moron ass cop ha u shut up was we in park"
)
LEXICON = Lexicon(WORDS.split())


@pytest.mark.parametrize(
    "disguised",
    [
        "such a mo\u200br\u00ado\u200dn",
        "such a mоrоn",
        "such a 𝓂ℴ𝓇ℴ𝓃",
        "such a ᴍᴏʀᴏɴ",
        "such a 🅼🅾🆁🅾🅽",
        "such a m̸̢ó̴r̷o̶n̸",
        "such a m0r0n",
        "such a m o r o n",
        "s.u.c.h a m-o-r-o-n",
        "s u c h a m o r o n",
        "such a mooooroooon",
        "such a mo**ro**n",
        "such a m*or*on",
        "such a <i>mo</i>r&#111;n",
        "such a m&amp;#111;ron",
        "such<br/>a\nmoron",
        "such\u2800a\u3164moron",
        "such\u200ba\u200bmoron",
        "such a mo✓r•on",
        "🇸🇺🇨🇭 🇦 🇲🇴🇷🇴🇳",
        "ssuch a morron",
        "suchamoron",
        "such a m\to\tr\to\tn",
        "#suchamoron",
    ],
)
def test_a_disguise_is_undone(disguised):
    assert clean(disguised, LEXICON) == "such a moron"


@pytest.mark.parametrize(
    "text",
    [
        "Seats 455 and 8008, gate A55, $100 at 10am, 1,000,000 mp3",
        "https://www.example.org/m0r0n/aaa_b_c?x=1&copy=2",
        "Привет, сор и оса на iPhone",
        "র\u200d্যাব কোনো ক্\u200cক ভালো",
        "می\u200cخواهم",
        "a family 👨\u200d👩\u200d👧 in 🇧🇩",
        "final 🇫🇷🇧🇷 🇭🇳🇭🇳 #good Suchamoron @suchamoron",
        "you—and it",
        "très bien, señor",
        "<you are such a moron> f**k",
    ],
)
def test_real_text_comes_through_unharmed(text):
    assert clean(text, LEXICON) == text


def test_a_stretched_word_takes_its_fuller_common_reading():
    assert clean("goooood loooser", LEXICON) == "good loser"


def test_what_a_tag_points_to_is_kept():
    assert clean('<a href="http://spam.example">hi</a>', LEXICON) == "http://spam.example hi"


def test_an_ending_like_a_domains_hides_nothing():
    assert clean("m0r0n.lol", LEXICON) == "moron.lol"


def test_capitals_show_where_a_hashtags_words_start():
    assert clean("#ShutUpZorblax", LEXICON) == "Shut Up Zorblax"


def test_a_rare_word_is_not_repaired_to_a_common_one():
    assert clean("looser", Lexicon(["loser"], rare=["looser"])) == "looser"


def test_dropping_repeats_never_adds_a_letter():
    assert clean("aas", Lexicon(["ass"])) == "aas"


def test_an_override_is_turned_round_unless_the_text_runs_that_way():
    assert as_displayed("a \u202enorom\u202c b\n\u202eשלום") == "a \u202emoron\u202c b\n\u202eשלום"


def test_a_direction_mark_does_not_make_a_text_run_right_to_left():
    assert as_displayed("\u202enorom\u200f") == "\u202e\u200fmoron"


def test_an_emoji_between_all_words_moves_behind_them():
    assert name_emoji("shut 🔪 up 🔪 loser 🔪").split() == [
        "shut",
        "up",
        "loser",
        "[kitchen",
        "knife]",
    ]


def test_emoji_become_their_names():
    assert name_emoji("🖕🖕🖕🖕 👍🏿").split("]")[:3] == [
        " [middle finger",
        "  [middle finger",
        "   [thumbs up dark skin tone",
    ]


@given(st.text(st.characters() | st.sampled_from("a1 .*_<>&;#\u200d\u0301\ud83dо😀\x85")))
def test_any_text_is_left_fit_to_tokenize(text):
    cleaned = clean(text, LEXICON)
    assert cleaned == " ".join(cleaned.split())
    assert name_emoji(cleaned).encode() is not None


def test_an_ornament_on_a_word_goes_and_one_that_stands_alone_stays():
    assert name_emoji("★shut★up✓ loser✓. ✓ 20°") == "shut up loser. ✓ 20°"


def test_the_model_gets_a_hashtag_as_a_word():
    assert in_words("#loser C# #1 https://a.example/#top") == "loser C# #1 https://a.example/#top"


def test_one_glued_phrase_shows_that_shorter_runs_are_glued_too():
    assert clean("Suchaloser, youaresuchamoronandacop", LEXICON) == (
        "Such a loser, you are such a moron and a cop"
    )
