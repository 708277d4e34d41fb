"""Each graph against its reference implementation."""

import importlib
import os
import sys
from importlib.util import find_spec
from unittest.mock import MagicMock

import numpy as np
import pytest
import safetensors.numpy

import aia_core
from aia._base.arrays import unit
from aia._base.workers import Workers
from aia.images.reading import read_image
from aia.pretrained import dinov2, mobilenet, networks, phrases, published, siglip
from aia.pretrained.download import download
from aia.pretrained.runtime import open_session

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("pretrained"),
    pytest.mark.skipif(
        not os.environ.get("CI") and not all(map(find_spec, ["torch", "transformers", "timm"])),
        reason="needs torch, transformers and timm",
    ),
]


@pytest.fixture(scope="module")
def torch():
    module = importlib.import_module("torch")
    with module.no_grad():
        yield module


def weights_of(model):
    return safetensors.numpy.load_file(published.published_file(model, published.WEIGHTS_FILE, []))


def reference(model, kind="AutoModel"):
    download(model.name, model.revision, "config.json", again=False)  # which also sets up the hub's client
    return getattr(importlib.import_module("transformers"), kind).from_pretrained(
        model.name, revision=model.revision
    )


def pictures(data, height=224, width=224):
    return [
        aia_core.resize(read_image(path), height, width) for path in sorted(data.glob("voc/images/*"))[:3]
    ]


def as_batch(torch, images, mean=published.IMAGENET_MEAN, deviation=published.IMAGENET_DEVIATION):
    return torch.tensor((np.array(images) / 255 - mean) / deviation).permute(0, 3, 1, 2).float()


def outputs(graph, inputs):
    session = open_session(graph)
    return np.array([session.run(None, {"input": each})[0] for each in inputs])


def assert_agree(build, weights, inputs, expected, least_cosine):
    exact, quick = (outputs(build(weights, bits), inputs)[:, : expected.shape[1]] for bits in (False, True))
    np.testing.assert_allclose(exact, expected, atol=2e-4)
    assert (unit(quick) * unit(expected)).sum(1).min() > least_cosine


@pytest.mark.parametrize("size", [(192, 288), (224, 96)])
def test_mobilenet(torch, data, size, monkeypatch):
    if not find_spec("torchvision"):  # timm imports it, for transforms that are not used here
        for name in (
            "",
            ".models",
            ".models.feature_extraction",
            ".ops",
            ".ops.misc",
            ".transforms",
            ".transforms.functional",
            ".datasets",
        ):
            monkeypatch.setitem(sys.modules, f"torchvision{name}", MagicMock())
    model = importlib.import_module("timm").create_model("mobilenetv3_large_100").eval()
    weights, images = weights_of(published.MOBILENET), pictures(data, *size)
    model.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    mean = model.global_pool(model.forward_features(as_batch(torch, images)))
    assert_agree(
        mobilenet.image_graph, weights, images, unit(model.conv_head(mean).flatten(1).numpy()), 0.995
    )


def test_dinov2(torch, data):
    images = pictures(data)
    tokens = reference(published.DINOV2)(as_batch(torch, images)).last_hidden_state.numpy()
    expected = np.hstack([unit(tokens[:, 0]), 0.6 * unit(tokens[:, 1:].mean(1))])
    assert_agree(dinov2.image_graph, weights_of(published.DINOV2), images, expected, 0.9)


@pytest.mark.parametrize("model", [published.SIGLIP, published.SIGLIP2], ids=["first", "second"])
def test_siglip_on_images(torch, data, model):
    images = pictures(data)
    tower = reference(model).vision_model
    result = tower(as_batch(torch, images, 0.5, 0.5), output_hidden_states=True)
    means = [torch.nn.functional.layer_norm(result.hidden_states[n + 1], [768]).mean(1) for n in (3, 9)]
    grid = result.last_hidden_state.reshape(-1, 14, 14, 768)
    windows = [tower.head(grid[:, y : y + n, x : x + n].flatten(1, 2)) for y, x, n in siglip.VIEWS[1:]]
    parts = (result.pooler_output, 1), *((mean, 0.6) for mean in means), *((each, 1) for each in windows)
    expected = np.hstack([weight * unit(part.numpy()) for part, weight in parts])
    assert_agree(siglip.image_graph, weights_of(model), images, expected, 0.97)


def test_merged_tokens_keep_each_view_in_its_place(data):
    animal, vehicle = (read_image(data / "voc/images" / name) for name in ("000019.jpg", "000007.jpg"))
    image = np.hstack([aia_core.resize(half, 224, 112) for half in (animal, vehicle)])
    (plain,) = outputs(siglip.image_graph(weights_of(published.SIGLIP2)), [image])
    (merged,) = outputs(networks.SIGLIP2.graph.file().content, [image])
    assert plain[:768] @ merged[:768] > 0.9
    plain_views, merged_views = (values.reshape(-1, 768)[-5:-1] for values in (plain, merged))
    cosines = unit(plain_views - plain_views.mean(0)) @ unit(merged_views - merged_views.mean(0)).T
    assert cosines.argmax(1).tolist() == [0, 1, 2, 3]


def test_siglip_2_on_text(torch):
    texts = ["a photo of dog", "sandy beach!", "größe 犬", "word " * 100]
    tokenizer = reference(published.SIGLIP2, "AutoTokenizer")
    tokens = tokenizer(texts, padding="max_length", truncation=True, max_length=64).input_ids
    expected = unit(reference(published.SIGLIP2).text_model(torch.tensor(tokens)).pooler_output.numpy())
    found = phrases.TextTower(networks.SIGLIP2_TEXT).embeddings(texts, Workers(), False)
    assert (found * expected).sum(1).min() > 0.97


def test_siglip_on_text(torch):
    texts = ["a photo of dog", "Sandy  Beach!", "größe 犬", "word " * 100]
    tokens = reference(published.SIGLIP, "AutoTokenizer")(
        texts, padding="max_length", truncation=True
    ).input_ids
    expected = unit(reference(published.SIGLIP).text_model(torch.tensor(tokens)).pooler_output.numpy())
    assert_agree(siglip.text_graph, weights_of(published.SIGLIP), np.array(tokens), expected, 0.98)
    assert (phrases.TextTower(networks.SIGLIP_TEXT).embeddings(texts, Workers(), False) * expected).sum(
        1
    ).min() > 0.98
