import csv
import json
import re

from tests import tiny
from tests.servers.stream import tidegate


def test_evaluate_writes_figures_a_page_and_the_doubtful_labels(tiny_settings, tmp_path):
    file = tiny.write_labelled(tmp_path / "<b>.csv", 300, seed=5)
    with file.open("a") as more:
        more.write("=you clown,0,0,0\n")
    outputs = ["--html", "report.html", "--mislabelled", "doubts.csv", "--json"]
    command = ["evaluate", file.name, "--model", tiny_settings["model"], *outputs]
    done = tidegate(*command, cwd=tmp_path)
    figures = json.loads(done.stdout)
    assert figures["rows"] == 301 and 0.95 < figures["macro"]["f1"] < 1
    assert figures["training_seconds"] > 0 and figures["prediction_seconds"] > 0
    page = (tmp_path / "report.html").read_text("utf-8")
    assert re.findall(r'(?:src|href)="(\w+):', page) == ["data"] * 7 and "&lt;b&gt;.csv" in page
    [doubt] = csv.DictReader((tmp_path / "doubts.csv").read_text().splitlines())
    assert (doubt["label"], doubt["marked"], doubt["text"]) == ("insult", "0", "'=you clown")
    assert "give --overwrite" in tidegate(*command, cwd=tmp_path).stderr


def test_explain_names_the_word_on_the_terminal_and_on_a_page(tiny_settings, tmp_path):
    model = f"--model={tiny_settings['model']}"
    done = tidegate("explain", "you nice clown\x1b[2J", model, "--html=a.html", cwd=tmp_path)
    assert re.search(r"insult [01]\.\d\d +clown \+", done.stdout) and "\x1b" not in done.stdout
    assert "<mark" in (tmp_path / "a.html").read_text("utf-8")


def test_a_file_with_no_positive_row_says_why_it_has_no_curves(tiny_settings, tmp_path):
    file = tiny.write_labelled(tmp_path / "calm.csv", 20, share=0)
    tidegate("evaluate", file, "--model", tiny_settings["model"], "--html", tmp_path / "calm.html")
    page = (tmp_path / "calm.html").read_text()
    assert "No curve for insult, threat, spam" in page and 'alt="ROC' not in page


def test_explain_refuses_a_text_that_was_not_read(tiny_settings):
    done = tidegate("explain", "Сегодня очень хорошая погода", "--model", tiny_settings["model"])
    assert done.returncode == 2 and "reads none of this text (unknown_language)" in done.stderr


def test_evaluate_reads_the_list_that_it_is_told_to(tiny_settings, tmp_path):
    rows = [{"text": "you clown", "insult": 1}, {"text": "nice tea", "insult": 0}]
    (file := tmp_path / "two.json").write_text(json.dumps({"old": rows * 2, "new": rows}))
    command = ["evaluate", file, "--model", tiny_settings["model"], "--json"]
    assert "--comments-at" in tidegate(*command).stderr
    assert json.loads(tidegate(*command, "--comments-at", "new").stdout)["rows"] == 2
