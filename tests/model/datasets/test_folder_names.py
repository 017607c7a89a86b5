import re

from hypothesis import example, given
from hypothesis import strategies as st

from model.datasets.files import is_clutter
from model.datasets.folder_names import folder_name, label_of


@given(st.text(st.characters(codec="utf-8") | st.sampled_from("./\\%2Ff "), min_size=1, max_size=15))
@example("..")
@example("NUL.txt")
@example("Thumbs.db")
@example("a%2Fb")
@example("%2f:")
def test_any_label_is_a_safe_name_that_reads_back(label):
    name = folder_name(label)
    assert not re.search(r'[\0-\x1f/\\:*?"<>|]|[. ]\Z|^NUL', name) and not is_clutter(name)
    assert label_of(name) == label


def test_ordinary_names_stand_and_long_ones_stay_apart():
    for name in ("100% cotton", "猫", "a%20b"):
        assert label_of(name) == name
    one, other = (folder_name("猫" * 200 + end) for end in "12")
    assert one != other and len(one.encode()) <= 255
