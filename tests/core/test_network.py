"""The loops of MobileNetV3, in small networks, against their plain forms.

Weights are small whole numbers and scales are powers of two, so nothing is rounded until a mean is taken.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from arrays import generators, layouts, sizes
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from aia_core import _network

BORDER = 124, 116, 104
shapes = st.tuples(st.integers(1, 9), st.integers(1, 38)).map(lambda half: (2 * half[0], 2 * half[1], 3))
sides = st.sampled_from([3, 5])
strides = st.sampled_from([1, 2])
activations = st.sampled_from(["none", "relu", "swish"])


def pointwise(rng, inputs, outputs, activation="none", top=255):
    return {
        "codes": rng.integers(-8, 9, (outputs, inputs), np.int8),
        "scales": 2.0 ** -rng.integers(6, 8, outputs),
        "biases": rng.integers(-20, 20, outputs),
        "factors": 2.0 ** rng.integers(-2, 1, inputs),
        "zeros": rng.integers(0, 60, inputs),
        "top": top,
        "activation": activation,
    }


def depthwise(rng, channels, side=3, stride=1, activation="relu"):
    return {
        "taps": rng.integers(-2, 3, (channels, side, side)) / 2,
        "biases": rng.integers(0, 20, channels),
        "stride": stride,
        "activation": activation,
    }


def dense(rng, inputs, outputs, scale=1e-3):
    return {
        "codes": rng.integers(-127, 128, (outputs, inputs), np.int8),
        "scales": rng.random(outputs) * scale / inputs,
        "biases": rng.normal(size=outputs),
    }


def block(rng, inputs, wide, outputs, **changes):
    layers = {
        "widen": pointwise(rng, inputs, wide, "relu"),
        "depthwise": depthwise(rng, wide),
        "gate": None,
        "narrow": pointwise(rng, wide, outputs),
        "adds_input": False,
    }
    return layers | changes


def network(rng, *later, first=None, last=20, head=10):
    blocks = [first or block(rng, 27, 16, 16), *later]
    channels = len(blocks[-1]["narrow"]["codes"])
    return {"blocks": blocks, "last": pointwise(rng, channels, last, "relu"), "head": dense(rng, last, head)}


def compiled(layers):
    def compiled_block(widen, depthwise, gate, narrow, adds_input):
        return _network.Block(
            widen=_network.Pointwise(**widen),
            depthwise=_network.Depthwise(**depthwise),
            gate=gate and _network.Gate(reduce=_network.Dense(**gate[0]), expand=_network.Dense(**gate[1])),
            narrow=_network.Pointwise(**narrow),
            adds_input=adds_input,
        )

    return _network.Network(
        border=BORDER,
        blocks=[compiled_block(**each) for each in layers["blocks"]],
        last=_network.Pointwise(**layers["last"]),
        head=_network.Dense(**layers["head"]),
    )


def hard_sigmoid(values):
    return np.clip(values / 6 + 0.5, 0, 1)


def activated(values, layer):
    kinds = {"none": values, "relu": np.maximum(values, 0), "swish": values * hard_sigmoid(values)}
    return kinds[layer.get("activation", "none")]


def multiplied(values, layer):
    return activated(values @ layer["codes"].T.astype(float) * layer["scales"] + layer["biases"], layer)


def rounded_and_multiplied(values, layer):
    levels = np.floor(values * layer["factors"] + layer["zeros"] + 0.5)
    return multiplied(np.clip(levels, 0, layer["top"]), layer)


def windows(planes, side, stride, border=0):
    """Return (rows, columns, channels, side, side)."""
    margin = side // 2
    padded = np.pad(planes - np.array(border, float), [(margin, margin), (margin, margin), (0, 0)]) + border
    return sliding_window_view(padded, (side, side), (0, 1))[::stride, ::stride]


def plain_run(layers, picture):
    patches = windows(picture, 3, 2, BORDER).transpose(0, 1, 3, 4, 2)
    planes = patches.reshape(*patches.shape[:2], -1)
    means = []
    for number, each in enumerate(layers["blocks"]):
        wide = (rounded_and_multiplied if number else multiplied)(planes, each["widen"])
        layer = each["depthwise"]
        seen = windows(wide, layer["taps"].shape[1], layer["stride"])
        filtered = activated((seen * layer["taps"]).sum((3, 4)) + layer["biases"], layer)
        means.append(filtered.mean((0, 1)))
        if each["gate"]:
            reduce, expand = each["gate"]
            filtered *= hard_sigmoid(multiplied(np.maximum(multiplied(means[-1], reduce), 0), expand))
        result = rounded_and_multiplied(filtered, each["narrow"])
        if number == 0:
            result += wide
        if each["adds_input"]:
            result += planes
        planes = result
    last = rounded_and_multiplied(planes, layers["last"])
    head = multiplied(last.mean((0, 1)), layers["head"])
    return _network.Outputs(head=head, means=np.concatenate(means), peaks=last.max((0, 1)))


def picture_of(rng, shape):
    return rng.integers(0, 256, shape, np.uint8)


def assert_close(found, expected, tolerance=1e-4):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * max(abs(expected).max(), 1))


def assert_agrees(layers, picture, tolerance=1e-4):
    found = compiled(layers).run(picture)
    expected = plain_run(layers, picture)
    assert_close(found.means, expected.means, tolerance)
    assert_close(found.peaks, expected.peaks, tolerance)
    assert_close(found.head, expected.head, tolerance)


@given(generators, shapes, sizes(16, 1), sides, activations, activations)
def test_the_stem_and_the_activations(rng, shape, channels, side, widening, filtering):
    first = block(rng, 27, channels, channels)
    first["widen"] = pointwise(rng, 27, channels, widening)
    first["depthwise"] = depthwise(rng, channels, side, 1, filtering)
    layers = network(rng, first=first)
    picture = picture_of(rng, shape)
    assert_close(compiled(layers).run(picture).means, plain_run(layers, picture).means)


@given(generators, shapes, sides, strides, sizes(40, 1))
def test_filters(rng, shape, side, stride, wide):
    second = block(rng, 16, wide, 8, depthwise=depthwise(rng, wide, side, stride))
    assert_agrees(network(rng, second), picture_of(rng, shape))


@given(generators, shapes, sizes(130, 1), sizes(70, 1), st.integers(1, 255))
def test_products(rng, shape, wide, outputs, top):
    second = block(rng, 16, wide, outputs, narrow=pointwise(rng, wide, outputs, top=top))
    assert_agrees(network(rng, second), picture_of(rng, shape))


@given(generators, shapes, sizes(40, 1))
def test_shortcuts(rng, shape, channels):
    adding = [block(rng, channels, 20, channels, adds_input=True) for _ in range(2)]
    assert_agrees(network(rng, block(rng, 16, 20, channels), *adding), picture_of(rng, shape))


@given(generators, shapes, sizes(130, 1), sizes(70, 1), strides)
def test_gates(rng, shape, wide, squeezed, stride):
    gate = dense(rng, wide, squeezed), dense(rng, squeezed, wide, scale=0.1)
    second = block(rng, 16, wide, 8, depthwise=depthwise(rng, wide, 5, stride), gate=gate)
    # A gated value may lie so near the middle of two levels that float32 rounds it the other way.
    assert_agrees(network(rng, second), picture_of(rng, shape), tolerance=1e-2)


@given(generators, sizes(200, 1), sizes(200, 1))
def test_the_head(rng, inputs, outputs):
    assert_agrees(network(rng, last=inputs, head=outputs), picture_of(rng, (6, 10, 3)))


@pytest.mark.parametrize("factor", [2.0**8, 2.0**16, 2.0**40])
def test_values_out_of_range_saturate(factor):
    rng = np.random.default_rng(0)
    layers = network(rng, block(rng, 16, 24, 40))
    layers["last"]["factors"] *= factor
    layers["blocks"][1]["narrow"]["factors"] *= factor
    assert_agrees(layers, picture_of(rng, (12, 20, 3)))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("top", "code"), [(255, 8), (127, 16), (16, 127)])
def test_the_largest_sums_do_not_wrap(sign, top, code):
    rng = np.random.default_rng(0)
    narrow = pointwise(rng, 960, 16, top=top)
    narrow["codes"][:] = sign * code
    narrow["zeros"][:] = 1000
    narrow["scales"][:] = 2.0**-15
    assert_agrees(network(rng, block(rng, 16, 960, 16, narrow=narrow)), picture_of(rng, (4, 4, 3)))


@pytest.mark.parametrize("sign", [1, -1])
def test_weights_that_could_wrap_are_refused(sign):
    layer = pointwise(np.random.default_rng(0), 64, 3)
    layer["codes"][:] = sign * 8
    layer["codes"][2, 61] = sign * 9
    with pytest.raises(ValueError, match="a sum could overflow"):
        _network.Pointwise(**layer)


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        (lambda rng: {"depthwise": depthwise(rng, 21)}, "wide maps differ"),
        (lambda rng: {"depthwise": depthwise(rng, 20, side=7)}, "filters have the shape"),
        (lambda rng: {"depthwise": depthwise(rng, 20, stride=3)}, "a stride is 3"),
        (lambda rng: {"widen": pointwise(rng, 17, 20)}, "takes 17 channels, not 16"),
        (lambda rng: {"widen": pointwise(rng, 16, 20) | {"scales": np.ones(3)}}, "for 20 channels"),
        (lambda rng: {"gate": (dense(rng, 8, 4), dense(rng, 4, 8))}, "of another block"),
        (lambda rng: {"adds_input": True}, "cannot add its input"),
    ],
)
def test_layers_that_do_not_fit_are_refused(changes, problem):
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match=problem):
        compiled(network(rng, block(rng, 16, 20, 8, **changes(rng))))


@pytest.mark.parametrize("shape", [(0, 4, 3), (4, 5, 3), (4, 4), (4, 4, 4), (2, 5000, 3)])
def test_other_pictures_are_refused(shape):
    with pytest.raises(ValueError, match="picture must"):
        compiled(network(np.random.default_rng(0))).run(np.zeros(shape, np.uint8))


@given(generators, layouts)
def test_any_layout_of_a_picture(rng, layout):
    assert_agrees(network(rng), layout(picture_of(rng, (6, 8, 3))))


def test_results_depend_neither_on_earlier_pictures_nor_on_other_threads():
    rng = np.random.default_rng(0)
    gate = dense(rng, 40, 8), dense(rng, 8, 40, scale=0.1)
    layers = network(rng, block(rng, 16, 20, 24), block(rng, 24, 40, 24, gate=gate, adds_input=True))
    pictures = [picture_of(rng, (*2 * rng.integers(1, 30, 2), 3)) for _ in range(24)]
    with ThreadPoolExecutor(3) as pool:
        shared = [np.concatenate(result) for result in pool.map(compiled(layers).run, pictures)]
    alone = [np.concatenate(compiled(layers).run(picture)) for picture in pictures]
    np.testing.assert_array_equal(shared, alone)
