import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from model.errors import TenfoldError
from model.importers import class_lists
from model.runtime.progress import Progress

ABC = ["a b", "c, d", "é"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "a b \r\n\r\nc, d\r\né",
        "0 a b\n1 c, d\n2 é\n",
        "1\ta b\n2\tc, d\n3\té\n",
        "0: a b\n1: c, d\n2: é",
        "n01440764 a b\nn01443537 c, d\nn01484850 é",
        "{0: 'a b',\n 1: 'c, d',\n 2: 'é'}",
        '["a b", "c, d", "é"]',
        '{"2": "é", "0": "a b", "1": "c, d"}',
        '{"é": 2, "a b": 0, "c, d": 1}',
        '{"0": ["n01", "a b"], "1": ["n02", "c, d"], "2": ["n03", "é"]}',
        '{"id2label": {"0": "a b", "1": "c, d", "2": "é"}, "pretrained": true}',
    ],
)
def test_as_tools_save_them(tmp_path, text, encoding):
    (tmp_path / "classes").write_bytes(text.encode(encoding))
    assert class_lists.read(tmp_path / "classes") == ABC


@pytest.mark.parametrize("names", [["1 euro", "2 euro", "5 euro"], ["0", "1", "2"], ["[none]", "0 stars"]])
def test_a_number_is_an_index_only_if_it_counts_the_lines(names):
    assert class_lists.from_text("\n".join(names)) == names


@given(st.lists(st.text().map(str.strip), min_size=1))
def test_json_keeps_any_names_in_order(names):
    backwards = dict(reversed(list(enumerate(names))))
    assert class_lists.from_text(json.dumps(names)) == class_lists.from_text(json.dumps(backwards)) == names


def test_a_repeated_name_gets_a_number():
    assert class_lists.classes_of(["crane", "owl", "Crane"], Progress()) == ["crane", "owl", "Crane (2)"]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b'{"0": "a", "2": "b"}', "does not number"),
        (b'{"0": "a", "1"', "cut short"),
        (b'[\n"a",\n"b"', "cut short"),
        (b"[1.5, null]", "not a list of names"),
        (b"caf\xe9\ntea", "UTF-8"),
        (b" \n", "empty"),
        (b"a\tb\nc\td", "tab"),
        (b"unknown\na\nUnknown", "only one"),
    ],
)
def test_refusals(tmp_path, content, named):
    (tmp_path / "classes").write_bytes(content)
    with pytest.raises(TenfoldError, match=named):
        class_lists.classes_of(class_lists.read(tmp_path / "classes"), Progress())
