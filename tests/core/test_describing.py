"""The compiled features of `fast`, against their plain forms."""

import numpy as np
import pytest
from arrays import generators, sizes
from hypothesis import given, settings

import aia_core
from aia_core._pipeline import describing

LENGTHS = (128, 96, 256)


def picture(rng, height, width):
    coarse = aia_core.resize(rng.integers(0, 200, (9, 9, 3), np.uint8), height, width)
    return np.minimum(coarse, 200) + rng.integers(0, 50, coarse.shape, np.uint8)


def cells_of(rgb):
    return aia_core.cell_moments(aia_core.color_planes(rgb, "lab"), 4)


def plain_descriptors(rgb):
    points, shape = aia_core.dense_sift(aia_core.color_planes(rgb, "grey")[0], 6)
    yield points, aia_core.root_sift(shape)

    cells = cells_of(rgb)
    cells[1:3] = np.copysign(np.sqrt(abs(cells[1:3]) + 4) - 2, cells[1:3]) * 12
    cells[3:] = np.log(cells[3:] + 0.3) * 12
    rows, columns = cells.shape[1] - 3, cells.shape[2] - 3
    corners = [(y, x) for first in (0, 1) for y in range(first, rows, 2) for x in range(first, columns, 2)]
    patches = [cells[:, y : y + 4, x : x + 4].transpose(1, 2, 0).ravel() for y, x in corners]
    yield (np.array(corners) + 2) * 4, np.array(patches)

    planes = aia_core.color_planes(rgb[::2], "rg")[:2]
    (points, red), (_, green) = (aia_core.dense_sift(p[:, :-1:2] + p[:, 1::2], 4, 2) for p in planes)
    yield 2 * points, aia_core.root_sift(np.hstack([red, green]))


def projection(rng, count, length):
    axes = rng.normal(size=(count, length)) / length**0.5
    return aia_core.Gallery(axes, "dot"), rng.normal(size=count).astype(np.float32) / 100


def vocabularies(rng):
    return [
        (
            *projection(rng, 32, length),
            0.3,
            aia_core.FisherEncoder(
                rng.normal(size=(32, 32)) * s, np.full((32, 32), 9 * s * s), np.ones(32) / 32
            ),
        )
        for length, s in zip(LENGTHS, (0.1, 30, 0.1), strict=True)
    ]


def compiled(axes, centre):
    return describing.Projection(axes=axes, centre=centre)


def encoder_of(learned, regions):
    kinds = {
        kind: describing.Vocabulary(projection=compiled(axes, centre), height_scale=scale, encoder=encoder)
        for kind, (axes, centre, scale, encoder) in zip(describing.KIND_NAMES, learned, strict=True)
    }
    return describing.Encoder(**kinds, regions=regions)


def joiner_of(parts):
    return describing.Joiner(
        [describing.Part(projection=compiled(axes, centre), weight=weight) for axes, centre, weight in parts]
    )


@settings(max_examples=25)
@given(generators, sizes(192, 32), sizes(192, 32))
def test_descriptors(rng, height, width):
    rgb = picture(rng, height, width)
    for found, (points, rows) in zip(
        describing.descriptors(rgb).values(), plain_descriptors(rgb), strict=True
    ):
        np.testing.assert_allclose(found, np.hstack([rows, points[:, :1] / height]), atol=1e-4)


@given(generators, sizes(192, 32), sizes(192, 32))
def test_traits(rng, height, width):
    cells = cells_of(picture(rng, height, width))
    light, a, b, detail, a_detail, b_detail = cells.reshape(6, -1).astype(float)
    light, detail, half = light / 20, np.log(detail + 0.3), len(light) // 2
    expected = [
        light.mean(), light.min(), light.max(), np.log(light.std() + 0.025),
        light[:half].mean() - light[half:].mean(),
        detail.mean(), detail.std(), detail[:half].mean() - detail[half:].mean(),
        np.log(np.hypot(a, b).mean() + 1), np.log(a.std() + b.std() + 0.5),
        np.log(a_detail + b_detail + 0.3).mean(),
    ]  # fmt: skip
    np.testing.assert_allclose(describing.traits(cells), expected, atol=1e-4)


@pytest.mark.parametrize("shape", [(192, 192), (32, 192), (192, 33), (127, 191)])
@pytest.mark.parametrize("regions", [["whole", "roi", "bg"], ["whole"], ["roi", "bg"]])
def test_encoding(shape, regions):
    rng = np.random.default_rng(0)
    rgb, mask, learned = picture(rng, *shape), rng.random(shape) < 0.3, vocabularies(rng)
    members = [{"whole": np.ones(shape, bool), "roi": mask, "bg": ~mask}[region] for region in regions]
    expected = []
    for (points, rows), (axes, centre, scale, encoder) in zip(plain_descriptors(rgb), learned, strict=True):
        reduced = axes.pairwise(rows) - centre
        reduced[:, -1] = points[:, 0] / shape[0] * scale
        expected += [encoder(reduced[inside[tuple(points.astype(int).T)]]) for inside in members]
    levels = aia_core.color_planes(rgb[::3], "hsv", dtype=np.uint8).astype(int)
    bins = levels[0] // 16 * 16 + levels[1] // 64 * 4 + levels[2] // 64
    expected += [np.sqrt(np.bincount(bins[m[::3]], minlength=256) / m[::3].sum()) for m in members]
    encoded, traits = encoder_of(learned, regions).encode(
        [rgb[::-1], rgb], regions=[describing.GivenRegion(mask)] * 2
    )
    np.testing.assert_allclose(encoded[1], np.concatenate(expected), atol=1e-3)
    np.testing.assert_array_equal(traits[1], describing.traits(cells_of(rgb)))


def test_joining():
    rng = np.random.default_rng(0)
    parts = [(*projection(rng, 5 + n, length), n + 0.5) for n, length in enumerate([2048] * 6 + [256] * 2)]
    encoded = rng.normal(size=(5, 12800))
    pieces = np.split(encoded, np.cumsum([part[0].shape[1] for part in parts])[:-1], 1)
    reduced = [axes.pairwise(piece) - centre for piece, (axes, centre, _) in zip(pieces, parts, strict=True)]
    joined = np.hstack([(n + 0.5) * r / np.linalg.norm(r, axis=1)[:, None] for n, r in enumerate(reduced)])
    np.testing.assert_allclose(joiner_of(parts).join(encoded), joined, atol=1e-5)


def test_describing_encodes_joins_and_reduces_at_once():
    rng = np.random.default_rng(0)
    joiner = joiner_of([(*projection(rng, 5, length), 1) for length in (2048, 2048, 2048, 256)])
    axes, centre = projection(rng, 9, 20)
    encoder = encoder_of(vocabularies(rng), ["whole"])
    pictures = [picture(rng, 40, 50) for _ in range(3)]
    regions = [describing.GivenRegion(np.ones((40, 50), bool))] * 3
    encoded, _ = encoder.encode(pictures, regions=regions)
    reduced, _ = encoder.describe(pictures, regions=regions, joiner=joiner, final=compiled(axes, centre))
    np.testing.assert_allclose(reduced, axes.pairwise(joiner.join(encoded)) - centre, atol=1e-6)


def test_parts_that_do_not_fit_are_refused():
    rng = np.random.default_rng(0)
    learned = vocabularies(rng)
    with pytest.raises(ValueError, match="do not fit"):
        encoder_of(learned[::-1], ["whole"])
    smaller = describing.GivenRegion(np.ones((39, 40), bool))
    with pytest.raises(ValueError, match="another size than its picture"):
        encoder_of(learned, ["whole"]).encode([picture(rng, 40, 40)], regions=[smaller])
    with pytest.raises(ValueError, match="working size"):
        describing.descriptors(picture(rng, 40, 193))
