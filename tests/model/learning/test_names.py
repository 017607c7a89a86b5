import pytest

from model.errors import DataError
from model.learning.names import read_names

PLAIN = {"glass": ["glass"], "waste paper": ["waste paper"]}


def from_file(tmp_path, data):
    (tmp_path / "names.txt").write_bytes(data)
    return read_names(str(tmp_path / "names.txt"))


@pytest.mark.parametrize(
    ("data", "names"),
    [
        (b"glass\nwaste paper", PLAIN),
        (b'\xef\xbb\xbf"glass",\r\n\r\n waste paper\xc2\xa0;\r\n', PLAIN),
        (b"glass, waste paper\n", PLAIN),
        (b"glass: jar, a bottle,\npaper:\nGlass: window", {"glass": ["jar", "a bottle", "window"], "paper": ["paper"]}),
    ],
)
def test_files_as_people_save_them(tmp_path, data, names):
    assert from_file(tmp_path, data) == names


def test_a_list_however_long():
    assert read_names(" glass ,waste  paper,") == PLAIN
    assert len(read_names(", ".join(f"thing {n}" for n in range(1000)))) == 1000


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (b"glass,jar\npaper,box", "name: phrase"),
        (b"a\tb\nc", "name: phrase"),
        ("é\nb".encode("cp1252"), "UTF-8"),
        (b"a\nUnknown", "cannot be one"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, data, named):
    with pytest.raises(DataError, match=named):
        from_file(tmp_path, data)
    with pytest.raises(DataError, match="neither a file nor a list"):
        read_names("nmaes.txt")
