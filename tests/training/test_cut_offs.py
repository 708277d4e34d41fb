import numpy as np
import pytest

import aia


@pytest.mark.parametrize("method", ["ridge", "tagprop"])
def test_the_wanted_share_is_right_and_a_hopeless_keyword_is_never_given(method):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(4000, 12))
    present = np.column_stack(
        [rows[:, :4] + rng.normal(size=(4000, 4)) * [0.2, 0.4, 0.6, 0.8] > 0.5, rng.random(4000) < 0.45]
    )
    model = aia.Annotator(method=method).fit(
        rows[:1500], [list(map(str, np.flatnonzero(row))) for row in present[:1500]]
    )
    scores, counts = model.scores(rows[1500:]), []
    for precision in 0.7, 0.8, 0.9:
        given = scores >= model.cut_offs(precision)
        assert precision - 0.04 < present[1500:][given].mean() < precision + 0.08
        assert not given[:, 4].any()
        counts.append(given.sum())
    assert counts[0] > counts[1] > counts[2] > 500
    assert len(model.keywords(np.ones(5), precision=0.7)) == 4
    assert len(model.keywords(np.ones(5), top=2, precision=0.7)) == 2
    with pytest.raises(aia.InputError, match="precision must be"):
        model.cut_offs(90)
