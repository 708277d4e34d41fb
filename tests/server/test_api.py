import base64
import io
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openapi_schema_validator import OAS31Validator
from openapi_spec_validator import validate
from PIL import Image

import aia


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"precision": 0.9},
        {"top": 3},
        {"top": 10**30},
        {"min_confidence": 0.05},
        {"top": 2, "min_confidence": 0.9},
    ],
)
def test_body_gives_the_keywords_of_the_library(server, model, photo, expected, options):
    response = server.post("/annotate", content=photo, params=options)
    assert response.json() == {"image": "body", "keywords": expected(photo, **options)}
    assert response.headers["aia-model"] == model.fingerprint


def test_large_and_chunked_body(server, scenes, encode, expected):
    image = encode(scenes[0][0].resize((1500, 1000)), "BMP")
    chunks = (image[start : start + 100_000] for start in range(0, len(image), 100_000))
    assert server.post("/annotate?top=4", content=chunks).json()["keywords"] == expected(image, top=4)


def test_form_keeps_order_and_survives_a_bad_file(server, photos, expected):
    files = [("files", (f"é {index}.jpg", photo)) for index, photo in enumerate(photos)]
    files.insert(2, ("other", ("notes.txt", b"words")))
    response = server.post("/annotate", files=files, data={"top": "2", "min_confidence": ""})
    results = response.json()
    assert response.status_code == 200
    assert results.pop(2).keys() == {"image", "error"}
    assert results == [
        {"image": f"é {index}.jpg", "keywords": expected(photo, top=2)} for index, photo in enumerate(photos)
    ]


def test_form_with_no_readable_file_fails(server):
    response = server.post("/annotate", files={"file": ("a.jpg", b"")})
    assert response.status_code == 422
    assert response.json()[0]["image"] == "a.jpg"


def test_concurrent_clients_get_their_own_answers(server, photos, expected):
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda photo: server.post("/annotate?top=5", content=photo).json(), photos * 5)
    assert [reply["keywords"] for reply in found] == [expected(photo, top=5) for photo in photos] * 5


@pytest.mark.parametrize("size", [(100, 60), (3001, 1999)])
def test_asking_for_the_region_changes_no_keyword(server, scenes, encode, expected, size):
    image = encode(scenes[0][0].resize(size))
    reply = server.post("/annotate?region=true&top=5", content=image).json()
    assert reply["keywords"] == expected(image, top=5)


def test_region_keeps_the_statuses_of_bad_images(strict, encode):
    assert strict.post("/annotate?region=true", content=b"words").status_code == 422
    huge = encode(Image.new("1", (1000, 501)), "PNG")
    assert strict.post("/annotate?region=true", content=huge).status_code == 413


def test_region_is_the_salient_mask(server, scenes, encode):
    image = encode(scenes[0][0].resize((192, 128)))
    kind, _, text = server.post("/annotate?region=true", content=image).json()["region"].partition(",")
    mask = np.asarray(Image.open(io.BytesIO(base64.b64decode(text))))
    assert kind == "data:image/png;base64"
    assert mask.any()
    np.testing.assert_array_equal(mask, aia.salient_mask(image))


@pytest.mark.parametrize(
    "query",
    ["top=0", "top=1.5", "top=%ff", "top=1&top=2", "min_confidence=nan", "min-confidence=1", "region=2"],
)
def test_bad_option_is_named(server, photo, query):
    response = server.post(f"/annotate?{query}", content=photo)
    name, _, _ = query.partition("=")
    assert response.status_code == 400
    assert name in response.json()["error"]


@pytest.mark.parametrize(
    ("kind", "body", "status"),
    [
        ("image/jpeg", b"", 400),
        ("image/jpeg", b"\xff\xd8\xff\xe0 no more", 422),
        ("multipart/form-data", b"x", 400),
        ("multipart/form-data; boundary=b", b"not a form", 400),
        ("multipart/form-data; boundary=b", b"--b--\r\n", 400),
        ("multipart/form-data; boundary=b", b"--b\r\n\r\nx\r\n--b--\r\n", 400),
        ("multipart/form-data; boundary=" + "b" * 5000, b"x", 400),
    ],
    ids=range(7),
)
def test_bad_body(server, kind, body, status):
    response = server.post("/annotate", content=body, headers={"content-type": kind})
    assert response.status_code == status
    assert response.json()["error"]


def test_form_that_is_cut_short_is_refused(server, photo):
    part = b'--b\r\nContent-Disposition: form-data; name="f"; filename="a"\r\n\r\n' + photo + b"\r\n"
    headers = {"content-type": "multipart/form-data; boundary=b"}
    assert server.post("/annotate", content=part + b"--b--\r\n", headers=headers).status_code == 200
    assert server.post("/annotate", content=part + part[:30], headers=headers).status_code == 400


@given(st.integers(0, 400), st.binary(max_size=12), st.integers(0, 12))
def test_damaged_form_is_never_the_servers_fault(server, photo, position, inserted, removed):
    kind = b"multipart/form-data; boundary=b; charset=utf-8\0"
    form = b'--b\r\nContent-Disposition: form-data; name="top"\r\n\r\n3\r\n--b\r\n'
    form += b"Content-Disposition: form-data; name=f; filename*=utf-8''a; filename=\"a\"\r\n\r\n" + photo
    whole = kind + form + b"\r\n--b--\r\n"
    kind, _, form = (whole[:position] + inserted + whole[position + removed :]).partition(b"\0")
    with server.begin(len(form), form, b"Content-Type: " + kind.strip() + b"\r\n") as connection:
        assert server.answer(connection).status in (200, 400, 413, 422)


def test_paths_and_urls_are_never_opened(server, photo, tmp_path):
    path = tmp_path / "photo.jpg"
    path.write_bytes(photo)
    with socket.create_server(("127.0.0.1", 0)) as bait:
        for name in (str(path), path.as_uri(), f"http://127.0.0.1:{bait.getsockname()[1]}/a.jpg"):
            assert server.post("/annotate", content=name).status_code == 422
            assert server.post("/annotate", json={"image": name}).status_code == 422
            assert server.post("/annotate", params={"url": name}).status_code == 400
            assert server.post("/annotate", files={"image": (None, name)}).status_code == 400
            assert server.post("/annotate", files={"image": (name, b"")}).status_code == 422
        bait.setblocking(False)
        with pytest.raises(BlockingIOError):
            bait.accept()


def test_other_routes(server, model):
    assert server.get("/health").json() == {"status": "ok", "model": model.fingerprint}
    assert server.get("/vocabulary").json() == {"vocabulary": model.vocabulary}
    missing = server.get("/nothing")
    assert missing.status_code == 404
    assert "not found" in missing.json()["error"]


@pytest.mark.parametrize(
    ("method", "path", "allowed"), [("GET", "/annotate", "POST"), ("PUT", "/", "GET, HEAD")]
)
def test_wrong_method_names_the_right_ones(server, method, path, allowed):
    response = server.client.request(method, path)
    assert response.status_code == 405
    assert response.headers["allow"] == allowed


def test_model_and_embed(server, strict, model, photo):
    about = server.get("/model").json()
    assert about == model.info()
    assert about["embedding_space"] == model.fingerprint
    np.testing.assert_allclose(
        server.post("/embed", content=photo).json()["embedding"], model.embed([photo])[0], atol=1e-7
    )
    assert [list(each) for each in server.post("/embed", files=[("f", photo), ("f", b"x")]).json()] == [
        ["image", "embedding"],
        ["image", "error"],
    ]
    assert server.post("/embed?top=1", content=photo).status_code == 400
    assert strict.post("/embed", content=bytes(200_001)).status_code == 413
    assert f'aia_model_info{{fingerprint="{model.fingerprint}"' in server.get("/metrics").text


def test_metrics_count_for_all_workers(start, photo):
    server = start("--workers", 2)
    server.post("/annotate", files=[("f", ("a", photo))] * 5 + [("f", ("b", b"x"))])
    server.post("/annotate")
    server.get("/some/path")
    assert server.metric('aia_images_total{status="200"}') == 5
    assert server.metric('aia_images_total{status="422"}') == 1
    assert server.metric('aia_requests_total{path="/annotate",status="200"}') == 1
    assert server.metric('aia_requests_total{path="/annotate",status="400"}') == 1
    assert server.metric('aia_requests_total{path="other",status="404"}') == 1
    assert server.metric("aia_annotate_seconds_count") == 1
    assert server.metric("aia_queue_requests") == 0
    assert server.metric("aia_upload_bytes") == 0


def test_every_metric_is_listed_from_the_start(start):
    lines = start("--workers", 1).get("/metrics").text.splitlines()
    for series in (
        'aia_reloads_total{result="done"}',
        'aia_reloads_total{result="failed"}',
        'aia_images_total{status="200"}',
        'aia_requests_total{path="/annotate",status="200"}',
        "aia_annotate_seconds_count",
        "aia_queue_requests",
        "aia_upload_bytes",
    ):
        assert f"{series} 0.0" in lines


def test_openapi_is_valid_and_describes_the_replies(server, photo):
    description = server.get("/openapi.json").json()
    validate(description)
    for response in (
        server.post("/annotate?region=1&top=2", content=photo),
        server.post("/annotate", files=[("f", ("a", photo)), ("f", ("b", b"x"))]),
        server.post("/annotate", files={"f": ("b", b"x")}),
        server.post("/annotate"),
        server.post("/embed", content=photo),
        server.get("/model"),
        server.get("/health"),
        server.get("/vocabulary"),
    ):
        operation = description["paths"][response.url.path][response.request.method.lower()]
        schema = operation["responses"][str(response.status_code)]["content"]["application/json"]["schema"]
        OAS31Validator(schema | {"components": description["components"]}).validate(response.json())
