"""Rules through `Moderator`, on the English model's cleaning and the tiny model's labels."""

from pathlib import Path

import pytest

from benchmarks.disguises import DISGUISES
from tidegate import Comment, Moderator, Policy
from tidegate.toml_file import read_toml

RULES = [
    {
        "name": "words",
        "action": "flag",
        "terms": ["Zorblax", "plum jam", "thorpe", "笨蛋", "дурень", "scheiße", "kılçık"],
    },
    {
        "name": "site",
        "action": "review",
        "domains": ["https://www.rival.example/", "bestcheapshoes.com"],
    },
    {"name": "order", "action": "review", "patterns": [r"ord-\d{4}", "(a+)+b"]},
    {"name": "off", "action": "flag", "terms": ["tea"], "enabled": False},
]


@pytest.fixture(scope="module")
def ruled():
    examples = read_toml(Path(__file__).parents[2] / "deploy/policy.toml")["rules"]
    rules = RULES + [rule | {"enabled": True} for rule in examples]
    with Moderator("en", policy=Policy(rules=rules)) as moderator:
        yield moderator


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ("Try ZORBLAX!", ["words"]),
        ("Some plum-jam with tea", ["words"]),
        ("你是笨蛋吗", ["words"]),
        ("ну ты и Дурень", ["words"]),
        ("какой д у р е н ь", ["words"]),
        ("你是笨 蛋吗", ["words"]),
        ("笨.蛋", ["words"]),
        ("Scunthorpe has plum jams and tea", []),
        ("The map at https://maps.RIVAL.example/x?y is wrong", ["site"]),
        ("rival[.]example has it, or ask Zorblax.", ["words", "site"]),
        ("bestcheapshoes.com?ref=1", ["site"]),
        ("请访问rival.example了解", ["site"]),
        ("SCHEISSE", ["words"]),
        ("KILÇIK", ["words"]),
        ("plum -- jam", ["words"]),
        ("arrival.example and rival.example.org", []),
        ("My number is ORD-1234.", ["order"]),
        ("word-1234 and ord-12345", []),
        ("a" * 30_000, []),
        ("ring (202) 555-0143 or +44 20 7946 0000", ["phone-number"]),
        ("write to some.one [at] example.org", ["email-address"]),
        ("On 2027-01-04 at 10:30 it cost 1,250,000, says @user", []),
    ],
    ids=lambda value: str(value)[:30],
)
def test_rules_match_whole_words_and_are_named(ruled, text, rules):
    [verdict] = ruled.moderate([text])
    assert verdict.rules == rules
    if rules:
        assert verdict.action in (["flag"] if "words" in rules else ["flag", "review"])


@pytest.mark.parametrize("kind", sorted(DISGUISES.keys() - {"dropped vowels"}))
def test_a_disguise_does_not_hide_a_term_that_the_model_never_saw(ruled, kind):
    assert ruled.moderate([DISGUISES[kind]("please try zorblax today")])[0].rules == ["words"]


def test_a_misspelt_term_matches_as_written_and_hides_nothing_from_the_model(tiny_settings):
    rule = {"name": "typo", "action": "review", "terms": ["couuupon"]}
    policy = Policy(communities={"game": {"rules": [rule]}})
    texts = [("a couuupon", None), ("a couuupon", "game"), ("a coupon", "game")]
    with Moderator(tiny_settings["model"], policy=policy) as moderator:
        verdicts = moderator.moderate(Comment("1", text, community=place) for text, place in texts)
    assert [verdict.rules for verdict in verdicts] == [[], ["typo"], []]
    assert [verdict.labels for verdict in verdicts] == [["spam"]] * 3


def test_a_community_adds_replaces_and_hides(tiny_settings):
    game = [
        {"name": "play", "action": "ignore", "terms": ["stab"]},
        {"name": "music", "action": "review", "enabled": False},
    ]
    policy = Policy(
        labels={"threat": {"review": 0.5, "flag": 0.5}},
        rules=[{"name": "music", "action": "review", "terms": ["music"]}],
        communities={"game": {"rules": game}, "calm": {"labels": {"threat": {"flag": 1.01}}}},
    )
    places = [None, "game", "calm"]
    with Moderator(tiny_settings["model"], policy=policy) as moderator:
        verdicts = moderator.moderate(Comment("1", "we stab music", community=c) for c in places)
    assert [(verdict.action, verdict.rules) for verdict in verdicts] == [
        ("flag", ["music"]),
        ("allow", ["play"]),
        ("review", ["music"]),
    ]
    assert {verdict.policy for verdict in verdicts} == {moderator.policy.id}
