import io

import pytest
from PIL import Image

from tests.pictures import encode, example, photo
from tests.support import CAT, COFFEE, problem

PICTURE_ROUTES = ["/classify", "/classify/batch", "/explain", "/layers", "/models/default"]


def form(before=None, after=None, picture=CAT):
    def fields(values):
        return [(name, (None, str(value))) for name, value in (values or {}).items()]

    return [*fields(before), ("file", picture), *fields(after)]


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("/classify", {"model": "classic", "threshold": 0.9, "top_k": 2, "region": "10,10,300,250"}),
        ("/classify/batch", {"model": "classic", "threshold": 0.9, "top_k": 2, "region": "10,10,300,250"}),
        ("/models/classic", {"threshold": 0.9, "top_k": 2, "region": "10,10,300,250"}),
        ("/explain", {"model": "classic", "label": "ship", "region": "10,10,300,250"}),
    ],
)
def test_each_option_counts_in_the_query_or_anywhere_in_the_form(server, path, options):
    expected = server.post(path, params=options, files=form()).raise_for_status().content
    assert server.post(path, files=form(before=options)).content == expected
    assert server.post(path, files=form(after=options)).content == expected
    for left_out in options:
        others = {name: value for name, value in options.items() if name != left_out}
        assert server.post(path, params=others, files=form()).content != expected
        assert server.post(path, params=others, files=form(after={left_out: options[left_out]})).content == expected


@pytest.mark.parametrize("path", PICTURE_ROUTES)
def test_a_misspelt_option_is_refused_with_the_right_name(server, path):
    assert "mean `region`" in problem(server.post(f"{path}?regoin=0,0,9,9", content=CAT), 422)
    assert "mean `region`" in problem(server.post(path, files=form(after={"Regoin": "0,0,9,9"})), 422)
    assert "no option 'xyz'" in problem(server.post(f"{path}?xyz", content=CAT), 422)
    assert "twice" in problem(server.post(f"{path}?region=0,0,9,9", files=form({"region": "0,0,8,8"})), 422)
    assert "twice" in problem(server.post(f"{path}?region=0,0,9,9&region=0,0,8,8", content=CAT), 422)


def test_other_routes_refuse_unknown_parameters_too(server):
    assert "mean `dataset`" in problem(server.get("/metrics?datset=scenes"), 422)
    assert "mean `theme`" in problem(server.get("/metrics/top-k.png?them=dark"), 422)
    assert "takes none" in problem(server.get("/models?model=classic"), 422)


def test_a_forms_other_fields_are_left_alone(server):
    others = {"name": "cat.png", "csrf_token": "x", "submit": "Go", "camera": "door", "id": 3}
    assert server.post("/classify", files=form(others)).json() == server.post("/classify", content=CAT).json()


def test_top_k_keeps_the_likeliest_best_first(server):
    whole = server.post("/classify", content=COFFEE).json()
    ranked = sorted(whole.pop("probabilities").items(), key=lambda item: -item[1])
    for count in (1, 3, 99):
        answer = server.post(f"/classify?top_k={count}", content=COFFEE).json()
        assert (list(answer.pop("probabilities").items()), answer) == (ranked[:count], whole)
    assert "`top_k`" in problem(server.post("/classify", files=form({"top_k": 0})), 422)


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
def test_a_small_region_of_a_large_frame_is_answered_as_that_crop_alone(server, format):
    frame, box = example("coffee").resize((3840, 2160)), (2801, 1303, 3101, 1503)
    frame.paste(photo((300, 200)), box)
    data = encode(frame, format, compress_level=1, quality=90)
    crop = encode(Image.open(io.BytesIO(data)).crop(box))
    answer = server.post("/classify", params={"region": ",".join(map(str, box))}, content=data).json()
    assert answer == server.post("/classify", content=crop).json()
    assert (answer["label"], server.post("/classify", content=data).json()["label"]) == ("cat", "unknown")


@pytest.mark.parametrize("region", ["", "1,2,3", "0,0,1.5,2", "5,0,5,9", "9,9,0,0", "-1,0,9,9", "0,0,452,300"])
def test_a_bad_region_is_named(server, region):
    assert "`region`" in problem(server.post("/classify", params={"region": region}, content=CAT), 422)
