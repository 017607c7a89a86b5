import base64
import json
import struct

import pytest

from tests.pictures import flat
from tests.support import CAT, CAT_FILE, COFFEE, COFFEE_FILE, serve, with_clients

INFER = "/v2/models/default/infer"
KEY = {"Authorization": "Bearer k"}


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("keyed"), api_key="k", max_files=3, max_request_mib=2) as server:
        yield server


def asking(*pictures, **changes):
    data = [base64.b64encode(picture).decode() for picture in pictures]
    return {"inputs": [{"name": "image", "datatype": "BYTES", "shape": [len(data)], "data": data} | changes]}


def error(response, status):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/json"), response.text
    assert list(response.json()) == ["error"]
    return response.json()["error"]


def check_same_as_classify(server, outputs):
    expected = [server.post("/classify", content=each, headers=KEY).json() for each in (CAT, COFFEE)]
    assert outputs["label"] == ["cat", "unknown"]
    assert outputs["confidence"] == pytest.approx([each["confidence"] for each in expected])
    assert outputs["probabilities"] == [pytest.approx(list(each["probabilities"].values())) for each in expected]


def test_tritons_client(keyed):
    seen = with_clients("with_triton.py", f"127.0.0.1:{keyed.port}", "k", CAT_FILE, COFFEE_FILE)
    assert (seen["health"], seen["ready"]) == ([True, True], [True, False])
    assert seen["server"]["extensions"] == ["binary_tensor_data"]
    assert seen["model"]["outputs"][2] == {"name": "probabilities", "datatype": "FP32", "shape": [-1, 10]}
    check_same_as_classify(keyed, seen["binary"])
    check_same_as_classify(keyed, seen["base64"])
    assert seen["binary"]["id"] == "7"
    assert seen["mixed"] == {"confidence": seen["binary"]["confidence"], "label": ["unknown"] * 2, "id": None}
    assert seen["no key"].startswith("401 The API key")
    assert seen["no picture"].startswith("415 Picture 2: This is a PDF")


def test_kserves_client(keyed):
    seen = with_clients("with_kserve.py", keyed.url, "k", CAT_FILE, COFFEE_FILE)
    assert (seen["health"], seen["ready"]) == ([True, True], True)
    check_same_as_classify(keyed, seen["binary"])
    check_same_as_classify(keyed, seen["base64"])
    assert seen["no key"].startswith("The API key")


def test_versions_nested_data_and_a_region(server):
    expected = server.post("/classify?region=0,0,90,90", content=CAT).json()
    body = asking(CAT, shape=[1, 1], data=[[base64.b64encode(CAT).decode()]])
    body |= {"parameters": {"region": "0,0,90,90"}, "outputs": [{"name": "confidence"}]}
    assert server.post(f"/v2/models/default/versions/{expected['version']}/infer", json=body).json() == {
        "model_name": "default",
        "model_version": expected["version"],
        "outputs": [{"name": "confidence", "datatype": "FP32", "shape": [1], "data": [expected["confidence"]]}],
    }
    assert expected["version"] in error(server.post("/v2/models/default/versions/1/infer", json=body), 404)
    assert "no model" in error(server.get("/v2/models/absent"), 404)
    assert "no such route" in error(server.get("/v2/repository"), 404)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (asking(CAT, name="input0"), 422, "'image'"),
        (asking(CAT, datatype="FP32"), 422, "'BYTES'"),
        (asking(CAT, shape=[2]), 400, "for 1 picture"),
        (asking(), 400, "from 1 up"),
        (asking(CAT, data=["https://example.com/cat.png"]), 400, "never fetches"),
        (asking(CAT, data=["é"]), 422, "not base64"),
        (asking(CAT, data=None), 400, "Give `data`"),
        (asking(CAT[:5000]), 422, "Picture 1: The PNG picture is damaged"),
        (asking(CAT, data=[0.5] * 5000), 413, "too many values"),
        (asking(*[flat("red")] * 4), 413, "may hold 3 pictures"),
        (asking(bytes(2 << 20)), 413, "2 MiB"),
        (asking(CAT) | {"parameters": {"treshold": 0.9}}, 422, "treshold"),
        (asking(CAT) | {"parameters": {"region": 5}}, 422, "left,top"),
        (asking(CAT) | {"outputs": [{"name": "logits"}]}, 422, "'probabilities'"),
        (asking(CAT) | {"outputs": [{"name": "label", "parameters": {"classification": 3}}]}, 422, "classification"),
    ],
)
def test_bad_requests_get_the_protocols_own_error(keyed, body, status, cause):
    assert cause in error(keyed.post(INFER, json=body, headers=KEY), status)


def test_binary_data_must_add_up(server):
    def send(binary, size=None, header=None):
        head = json.dumps(asking(CAT, data=None, parameters={"binary_data_size": size or len(binary)})).encode()
        headers = {"Inference-Header-Content-Length": header or str(len(head))}
        return server.post(INFER, content=head + binary, headers=headers)

    whole = struct.pack("<I", len(CAT)) + CAT
    assert send(whole).json()["outputs"][0]["data"] == ["cat"]
    for binary in (CAT, whole[:-1], whole + b"\0", whole * 2, b"\1"):
        assert "4 bytes of length" in error(send(binary), 400)
    assert "binary_data_size" in error(send(whole, size=5), 400)
    for header in ("-1", "x", "9" * 9, "9" * 5000):
        assert "Inference-Header" in error(send(whole, header=header), 400)
