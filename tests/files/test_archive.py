"""Files as people save them give the same comments, or a message that names the cause."""

import csv
import gzip
import io
import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidegate import Comment, TidegateError
from tidegate.files.archive import Archive, Shard
from tidegate.files.readers.rows import ReadOptions
from tidegate.mapping import RecordMapping

ROWS = [["007", 'say "hi"; ok, né'], ["8", "two\nlines ভালো"], ["9", "NA"], ["10", "=1+1"]]
OBJECTS = [{"id": name, "text": text} for name, text in ROWS]


def table(header=("id", "text"), above=(), rows=ROWS, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows([*above, header, *rows])
    return out.getvalue()


def workbook():
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["About this export"])
    sheet = book.create_sheet("Comments")
    for row in [["Comments"], [], ["ID", "Comment"], ROWS[0], [], [8, ROWS[1][1]], *ROWS[2:]]:
        sheet.append(row)
    book.save(out)
    return out.getvalue()


def parquet():
    out = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(OBJECTS), out, row_group_size=3)
    return out.getvalue()


def read(tmp_path, name, content, encoding="utf-8", **mapping):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    archive = Archive([path], RecordMapping(**mapping), ReadOptions(encoding=encoding))
    return [
        [event.id, event.text]
        if isinstance(event, Comment)
        else f"{origin['place']}: {event.cause}"
        for _, origin, _, event in archive.entries()
    ]


SAVED = {
    "plain.csv": table(),
    "semicolons.csv": table(delimiter=";"),
    "sep-line.csv": "sep=;\n" + table(delimiter=";"),
    "tabs.TSV": table(delimiter="\t"),
    "marked.csv": table().encode("utf-8-sig"),
    "spreadsheet.csv": table(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "unicode-text.txt": table(delimiter="\t").encode("utf-16"),
    "renamed.txt": table(),
    "windows.csv": table().replace("\n", "\r\n"),
    "cased.csv": table(header=(" ID", "Comment Text ")),
    "titled.csv": table(above=[["Export, May"], []], delimiter=";"),
    "titled-comment.csv": table(above=[["Comment"]]),
    "gaps.csv": table(rows=[[], ROWS[0], ["", ""], *ROWS[1:], []]),
    "packed.csv.gz": gzip.compress(table().encode()),
    "lines.jsonl": "\r\n\n".join(map(json.dumps, OBJECTS)).encode("utf-16"),
    "array.json": json.dumps(OBJECTS, indent=1),
    "lines.json": "\n".join(map(json.dumps, OBJECTS)),
    "book.xlsx": workbook(),
    "columns.parquet": parquet(),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_comments(tmp_path, name):
    assert read(tmp_path, name, SAVED[name]) == ROWS


@given(st.lists(st.text(st.sampled_from('ab ,;"\n\t'), max_size=8)), st.sampled_from(",;\t"))
def test_whatever_the_csv_module_writes_is_read_back(tmp_path, texts, separator):
    rows = [[str(number), text] for number, text in enumerate(texts)]
    found = read(tmp_path, "any.csv", table(rows=rows, delimiter=separator))
    assert [[name, text.strip()] for name, text in found] == [[n, t.strip()] for n, t in rows]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", "one\n\ntwo, three\n", [["1", "one"], ["2", "two, three"]]),
        ("a.csv", "body\none, two\nthree\n", [["1", "one, two"], ["2", "three"]]),
        ("a.csv", "id,text\r1,a\r2,b", [["1", "a"], ["2", "b"]]),
        ("a.csv", "id,text\n1,a\rb\n", [["1", "a\rb"]]),
        ("a.tsv", 'id\ttext\n1\t"No" he said\n2\tb\n', [["1", '"No" he said'], ["2", "b"]]),
        ("a.csv", 'id,text\n1,"open\n2,b\n3,"c"\n', ["line 2: bad_row", ["2", "b"], ["3", "c"]]),
        ("a.csv", "id,text\n1,a,b\n2\n3,c\n", ["line 2: bad_row", "line 3: no_text", ["3", "c"]]),
        ("a.csv", b"id,text\n1,n\xe9\n2,b\n", ["line 2: not_utf8", ["2", "b"]]),
        (
            "a.jsonl",
            '{"id":\n[]\n{"text":"a"}',
            ["line 1: not_json", "line 2: not_an_object", ["3", "a"]],
        ),
        ("a.json", '[{"text": "a"}, 5, "b"]', [["1", "a"], "item 2: not_an_object", ["3", "b"]]),
        ("a.csv", "", []),
    ],
)
def test_each_row_is_read_or_reported_and_its_neighbours_are_unharmed(
    tmp_path, name, content, expected
):
    assert read(tmp_path, name, content) == expected


@pytest.mark.parametrize(("name", "head"), [("a.txt", ""), ("a.csv", "text\n")])
def test_a_line_over_the_limit_is_one_bad_row(tmp_path, name, head):
    first, second = read(tmp_path, name, head + "x" * 9_000_000 + "\nb\n")
    assert first.endswith("too_large") and second == ["2", "b"]


def test_a_named_encoding_is_used(tmp_path):
    assert read(tmp_path, "a.csv", b"text\nn\xe9\n", "windows-1252") == [["1", "né"]]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", "id;body_html\n1;a\n", r"no text column \(found: id, body_html\).*--text-column"),
        ("a.jsonl", '{"id": 1, "post": "a"}\n', r"no text column \(found: id, post\)"),
        ("a.csv", "body,comment\na,b\n", "several text columns"),
        ("a.csv", "text,Text\na,b\n", "two columns named text"),
        ("a.json", '[{"text": "a"}, {"te', "item 2"),
        pytest.param("a.csv.gz", gzip.compress(b"text\n" * 99)[:-9], "cut off", id="half a gzip"),
        ("a.parquet", "text", "not Parquet"),
        ("a.xlsx", "text", "cannot read"),
        ("a.doc", "text", "--format"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(tmp_path, name, content, words):
    with pytest.raises(TidegateError, match=words):
        read(tmp_path, name, content)


@pytest.mark.parametrize(
    "mapping", [{"keep": ["auther"]}, {"id": "auther"}, {"community": "auther"}]
)
def test_a_misspelt_column_is_named(tmp_path, mapping):
    with pytest.raises(TidegateError, match=r"no column auther \(found: text, author\)"):
        read(tmp_path, "a.csv", "text,author\na,b\n", **mapping)


def test_a_fault_in_a_later_file_is_found_before_the_first_row(tmp_path):
    (tmp_path / "a.csv").write_text("text\na\n")
    (tmp_path / "b.csv").write_text("words\nb\n")
    with pytest.raises(TidegateError, match=r"b\.csv has no text column"):
        next(Archive([tmp_path]).entries())


def test_the_streams_mapping_works_on_a_file(tmp_path):
    line = json.dumps({"site": "s", "post": {"n": 1, "words": "tea"}})
    assert read(tmp_path, "a.jsonl", line, id="{site}/{post.n}", text="post.words") == [
        ["s/1", "tea"]
    ]


def test_a_row_with_no_text_keeps_the_id_that_its_file_gives_it(tmp_path):
    rows = '{"Tweet ID": "t1", "text": "tea"}\n{"Tweet ID": "t2"}\n{"Tweet ID": [3]}\n'
    (tmp_path / "a.jsonl").write_text(rows)
    assert [entry.id for entry in Archive([tmp_path / "a.jsonl"]).entries()] == ["t1", "t2", "3"]


def test_shards_of_a_folder_hold_every_row_once(tmp_path):
    for name in ("b.txt", "a.txt", ".hidden.txt", "notes.md"):
        (tmp_path / name).write_text(f"{name}\n" * 5)
    shards = [Archive([tmp_path], shard=Shard(first, 3)).entries() for first in range(3)]
    rows = sorted((int(entry.id), entry.event.text) for shard in shards for entry in shard)
    assert rows == list(enumerate(["a.txt"] * 5 + ["b.txt"] * 5, 1))


@pytest.mark.parametrize(
    "content",
    [
        "id,type,words\nc1,comment,you clown\nc2,post,tea\n",
        "n,type,words\n1,comment,you clown\n",
        "who,type,words\nann,post,a\nbo,comment,b\ncy,comment,c\ndi,comment,d\n",
    ],
)
def test_a_cell_that_says_comment_is_not_taken_for_the_header(tmp_path, content):
    with pytest.raises(TidegateError, match="no text column"):
        read(tmp_path, "a.csv", content)


def test_quotes_in_a_tsv_without_quoting_swallow_no_rows(tmp_path):
    content = 'id\ttext\n1\t"well now\n2\tyou clown\n3\tsix feet 2"\n'
    rows = [["1", '"well now'], ["2", "you clown"], ["3", 'six feet 2"']]
    assert read(tmp_path, "a.tsv", content) == rows


def test_an_empty_list_does_not_hide_a_list_without_a_text_column(tmp_path):
    with pytest.raises(TidegateError, match=r"found: review.*the empty messages"):
        read(tmp_path, "a.json", '{"result": [{"review": "you clown"}], "messages": []}')
    assert read(tmp_path, "b.json", '{"formats": [{"size": 1}], "comments": []}') == []
