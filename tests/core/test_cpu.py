from numpy._core._multiarray_umath import __cpu_features__

from aia_core._cpu import supported_levels

AVX2 = {"AVX2", "FMA3", "F16C", "BMI", "BMI2"}
AVX512BW = AVX2 | {"AVX512F", "AVX512BW", "AVX512DQ", "AVX512VL"}
NEEDS = {
    "baseline": set(),
    "dotprod": {"ASIMDDP"},
    "avx2": AVX2,
    "avx512bw": AVX512BW,
    "avx512": AVX512BW | {"AVX512VNNI"},
}


def test_the_levels_are_those_that_numpy_finds_in_the_processor():
    features = {name for name, present in __cpu_features__.items() if present}
    assert supported_levels() == [level for level, needed in NEEDS.items() if needed <= features]
