import shutil

import pytest

from model.datasets import open_dataset, open_for_training
from model.errors import DataError
from model.runtime.progress import Progress
from tests.pictures import write_files


class Notes(Progress):
    text = ""

    def note(self, message):
        self.text += message + "\n"


def contents(dataset):
    """Each file holds its own path."""
    read = ((s.label, s.source() if callable(s.source) else s.source) for s in dataset.samples() if s.label)
    return dataset and " ".join(sorted(f"{label}={data.decode()}" for label, data in read))


def parts(tmp_path, names, tables=None, classes=(), notes=None):
    folder = write_files(tmp_path / "cat", {name: name.encode() for name in names.split()} | (tables or {}))
    found = [
        open_for_training(folder, classes, notes or Notes()),
        open_for_training(tmp_path / shutil.make_archive(str(folder), "tar", folder), classes),
    ]
    plain, packed = ([contents(part) for part in splits if part] for splits in found)
    assert plain == packed
    assert contents(open_dataset(folder, classes)) == plain[-1]
    return plain


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("a b", ["cat=a cat=b"]),
        ("x/unknown/cups/a x/unknown/hats/a", ["unknown=x/unknown/cups/a unknown=x/unknown/hats/a"]),
        ("a/images/1 b/images/1", ["a=a/images/1 b=b/images/1"]),
        ("bus/1 train/steam/1 train/diesel/1", ["bus=bus/1 train=train/diesel/1 train=train/steam/1"]),
        ("train/1 test_tube/1 car/1", ["car=car/1 test_tube=test_tube/1 train=train/1"]),
        ("train/1 unknown/1", ["train=train/1 unknown=unknown/1"]),
        ("train/a/1 train/b/1 Test/a/1", ["a=train/a/1 b=train/b/1", "a=Test/a/1"]),
        ("trainSet/a/1 trainSet/b/1 val/a/1 test/b/1", ["a=trainSet/a/1 b=trainSet/b/1", "b=test/b/1"]),
        ("train/a/1 train/b/1 test/1 valid/b/1", ["a=train/a/1 b=train/b/1", "b=valid/b/1"]),
        ("train/a/1 train/b/1 later/a/1 later/b/1", ["a=train/a/1 b=train/b/1", "a=later/a/1 b=later/b/1"]),
        (
            "s_train/w/a/1 s_train/w/b/1 s_test/w/a/1 s_test/w/b/1 s_pred/w/1",
            ["a=s_train/w/a/1 b=s_train/w/b/1", "a=s_test/w/a/1 b=s_test/w/b/1"],
        ),
        ("train/a/1 test/a/1 unknown/1", ["a=train/a/1 unknown=unknown/1", "a=test/a/1 unknown=unknown/1"]),
        ("a/1 b/1 annotations/1.xml", ["a=a/1 b=b/1"]),
    ],
)
def test_which_folders_are_classes_and_which_are_splits(tmp_path, names, expected):
    assert parts(tmp_path, names) == expected


def test_what_is_ambiguous_is_refused_unless_the_classes_are_known(tmp_path):
    names = "a/2019/1 a/2020/1 b/2019/1 b/2020/1"
    with pytest.raises(DataError, match=r"give its folder, such as .*cat/a\. If they are the classes"):
        parts(tmp_path, names)
    assert parts(tmp_path, names, classes=["A", "b"]) == ["a=a/2019/1 a=a/2020/1 b=b/2019/1 b=b/2020/1"]
    with pytest.raises(DataError, match="named as splits"):
        parts(tmp_path / "flat", "train/1 test/1")


def test_training_pictures_are_not_evaluated_for_want_of_others(tmp_path):
    folder = write_files(tmp_path, dict.fromkeys(["train/a/images/1", "train/b/images/1", "val/images/1"], b""))
    assert open_for_training(folder).training.counts == {"a": 1, "b": 1}
    with pytest.raises(DataError, match=r"labelled test split\. To use one, give its folder, such as .*/train"):
        open_dataset(folder)


@pytest.mark.parametrize("packing", [None, "zip", "tar"])
def test_an_empty_class_is_named(tmp_path, packing):
    path, notes = (
        write_files(tmp_path / "set", {"a/1": b"", "b/1": b"", "b/old/.keep": b"", "table/.keep": b""}),
        Notes(),
    )
    open_dataset(tmp_path / shutil.make_archive(str(path), packing, path) if packing else path, (), notes)
    assert notes.text == "Left out, because they hold no pictures: 'table'.\n"


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("pics/_classes.csv", "filename, é, b, Unlabeled\n1.jpg, 1, 0, 0\n2.jpg, 0, 1, 0\n3.jpg, 1, 1, 0\n"),
        (
            "pics/metadata.jsonl",
            '{"file_name": "1.jpg", "label": "é", "n": 1}\n\n{"label": ["b"], "file_name": "2.jpg"}',
        ),
        ("labels.csv", "id,breed\n1,é\n2,b\n3,\n"),
        ("labels.csv", "1.jpg,é\n2.JPG,b"),
        (
            "labels.csv",
            "\ufeffMy photos;;\r\n;;\r\nImage;Note;Label\r\n0.jpg;;b\r\nC:\\pics\\1.jpg;x,y;é\r\n;;\r\n2.jpg;; b \r\n",
        ),
        ("labels.csv", ",file,kind\n1,2.jpg,b\n2,1.jpg,é\n"),
        ("labels.tsv", 'class\tpath\twidth\n"é"\tpics/1.jpg\t5\nb\t./pics/2.jpg\t6'),
    ],
)
def test_labels_from_a_table(tmp_path, name, table):
    assert parts(tmp_path, "pics/1.jpg pics/2.jpg pics/3.jpg", {name: table.encode()}) == ["b=pics/2.jpg é=pics/1.jpg"]


@pytest.mark.parametrize(
    "tables",
    [
        {"train/_classes.csv": b"f,a,b\n1,1,0", "valid/_classes.csv": b"f,a,b\n2,1,0"},
        {"all.csv": b"f,label\n1,a\n2,a", "sample_submission.csv": b"f,label\n1,b\n2,b"},
        {"train.csv": b"f,label\ntrain/1,a", "test.csv": b"f,label\n2,a", "ids.csv": b"f\n1\n2"},
    ],
)
def test_tables_keep_the_splits(tmp_path, tables):
    assert parts(tmp_path, "train/1 valid/2", tables) == ["a=train/1", "a=valid/2"]


def test_a_column_may_give_the_split_and_an_unknown_folder_still_counts(tmp_path):
    tables = {"t.csv": b"file,split,kind\n1,train,a\n2,test,a"}
    assert parts(tmp_path, "1 2 unknown/3", tables) == ["a=1 unknown=unknown/3", "a=2 unknown=unknown/3"]


@pytest.mark.parametrize(
    "table",
    [
        b"filename,label,best_guess\n1,b,b\n2,b,b",
        b"file,label\n1,a\n2,b",
        b"file,id\n1,0\n2,1",
        b"\xff\xfe",
        b"x,y\n7,8",
    ],
)
def test_other_tables_leave_class_folders_alone(tmp_path, table):
    assert parts(tmp_path, "a/1 b/2", {"t.csv": table}) == ["a=a/1 b=b/2"]


@pytest.mark.parametrize(
    ("names", "table", "named"),
    [
        ("1 2", "f,label\n1,é".encode("cp1252"), "CSV UTF-8"),
        ("1 2", b"f,colour,shape\n1,red,round\n2,blue,flat", "'colour', 'shape'.*`label`"),
        ("a/1 b/2", b"f,label\n1,b\n2,a", "calls a/1 'b'"),
    ],
)
def test_a_table_that_is_unclear_is_refused(tmp_path, names, table, named):
    with pytest.raises(DataError, match=named):
        parts(tmp_path, names, {"t.csv": table})
