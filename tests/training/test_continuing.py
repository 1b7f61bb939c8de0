"""`tidegate train --from`, on the tiny model. benchmarks/retrain.py uses the real one."""

import csv
import re

from tests import tiny
from tests.servers.stream import tidegate
from tidegate import Moderator
from tidegate_training.file_recipe import Columns, recipe_for_file


def test_a_missed_word_is_learned_from_the_reviewed_passage(tiny_settings, tmp_path):
    calm = [text.replace("river", "tea") for text in tiny.comments(400, seed=3, share=0)]
    opening = ". ".join(calm[300:]) + ". "
    rude = [f"{text} river {calm[-n]}" if n % 2 else f"river {text}" for n, text in enumerate(calm)]
    rows = [[opening + text, text, 1, 1] for text in rude[:40]]
    rows += [[text, "", 0, 0] for text in calm[40:130]]
    with (tmp_path / "decided.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["text", "passage", "insult", "doxxing"], *rows])

    done = tidegate("train", "decided.csv", "--from", tiny_settings["model"], cwd=tmp_path)
    assert "no label doxxing" in done.stderr
    right, before = re.search(
        r"130 given rows it gets (\d+) right; (\d+) before", done.stdout
    ).groups()
    assert int(right) >= 120 and int(before) == 90
    with Moderator(tmp_path / "model_repository/decided") as moderator:
        verdicts = moderator.moderate([*rude[200:250], *calm[200:250], "a coupon"])
    # The tiny encoder learns slowly at a real one's rate: it catches 44 to 47, by the seed.
    caught = ["insult" in verdict.labels for verdict in verdicts]
    assert sum(caught[:50]) >= 40 and sum(caught[50:]) <= 12
    assert "spam" in verdicts[-1].labels


def test_a_model_from_a_file_knows_its_languages(tmp_path):
    texts = ["We walked to the market this morning."] * 3 + ["Сегодня очень хорошая погода."] * 7
    (tmp_path / "rows.csv").write_text("text,rude\n" + "".join(f"{text},0\n" for text in texts))
    assert recipe_for_file(tmp_path / "rows.csv", Columns()).languages == ["ru", "en"]
