"""The Corel5K figures of Sarin et al. (2012) and of Hemalatha and Sumathi's survey, as they print them."""

SARIN_2 = {  # P, R, N+
    "MBRM": "24 25 122",
    "JEC, Makadia's features": "27 32 139",
    "JEC-15": "28 33 140",
    "whole": "26.9 35.5 144",
    "roi": "11.7 9.3 59",
    "bg": "23 31.3 140",
    "whole+roi": "29.1 34.7 151",
    "whole+bg": "27.3 35.4 151",
    "roi+bg": "22.2 26.6 129",
    "whole+roi+bg": "28.8 36.2 156",
    "grid": "27.2 34.2 150",
}
SARIN_3_4 = {  # MAP(A)
    "whole+roi+bg": "21.1",
    "whole": "21.0",
    "p against whole": "8e-34",
    "grid": "21.0",
    "p against grid": "7e-31",
}
SARIN_5 = {  # P, R, N+, MAP, BEP
    "TagProp, its authors' features": "32.7 42.3 160 41.8 36.3",
    "TagProp*": "33.5 37.5 153 42.4 37.3",
    "whole": "31.7 37.3 147 38.1 34.5",
    "roi": "22.6 29.2 127 30 26",
    "bg": "26.5 33.1 137 35.2 31.3",
    "whole+roi": "32.9 39.8 154 39.4 36.5",
    "whole+bg": "31.3 37.6 147 38.7 35.3",
    "roi+bg": "28.7 36.8 141 37.2 32.3",
    "whole+roi+bg": "34.8 40.6 160 39.9 36.5",
    "grid": "31.1 36.7 147 38.6 35.0",
}
SARIN_6 = {  # MAP(S), MAP(M), MAP(E), MAP(H), MAP(A), BEP(A)
    "PAMIR": "34 26 43 22 26 17",
    "TagProp, its authors' features": "46 35 55 32 36 27",
    "TagProp*": "45 35 54 31 36 27",
    "whole": "42 34 54 30 34 26",
    "roi": "35 26 45 23 27 19",
    "bg": "40 31 51 27 32 23",
    "whole+roi": "43 36 55 32 36 27",
    "whole+bg": "43 34 54 30 34 26",
    "roi+bg": "41 33 54 29 34 25",
    "whole+roi+bg": "44 35 56 31 36 27",
    "grid": "42 33 54 29 34 26",
}
SARIN_7_8 = {  # as Table 6
    "whole+roi+bg": "43.75 34.99 55.68 31.07 35.69 27.07",
    "whole": "42.40 33.72 54.26 29.82 34.41 26.03",
    "p against whole": "9e-05 0.0003 9e-08 0.0156 4e-06 0.0001",
    "grid": "42.37 33.33 54.41 29.34 34.05 25.75",
    "p against grid": "0.0372 0.0003 0.0001 0.0096 4e-05 0.0137",
}
SARIN_9 = {  # iMAP, iBEP
    "TagProp*": "49.7 42.1",
    "whole": "56.6 50.7",
    "roi": "48.7 43.4",
    "bg": "53.2 48.6",
    "whole+roi": "57.7 52.5",
    "whole+bg": "57 51.6",
    "roi+bg": "56 50.9",
    "whole+roi+bg": "57.9 52.7",
    "grid": "57.5 51.5",
}
SARIN_10_11 = {  # as Table 9
    "whole+roi+bg": "57.93 52.71",
    "whole": "56.58 50.74",
    "p against whole": "0.0283 0.0065",
    "grid": "57.55 51.53",
    "p against grid": "0.6567 0.3559",
}
SARIN_12 = {  # twice as bad, worse, draw, better, twice as good
    "TagProp*": "135 135 23 102 26",
    "whole": "9 84 36 140 22",
    "roi": "22 67 11 182 64",
    "bg": "20 79 27 154 41",
    "whole+roi": "7 98 42 120 10",
    "whole+bg": "13 91 32 137 15",
    "roi+bg": "11 81 32 147 22",
    "grid": "19 99 32 129 29",
}
SARIN_13 = {  # as Table 12
    "TagProp*": "157 157 62 281 98",
    "whole": "7 179 97 224 9",
    "roi": "14 138 55 307 90",
    "bg": "11 153 78 269 41",
    "whole+roi": "3 194 116 190 5",
    "whole+bg": "9 184 109 207 8",
    "roi+bg": "4 164 101 235 16",
    "grid": "10 200 90 210 10",
}
SURVEY_1 = {  # P, R, E over the 20 most frequent words, here in per cent
    "SVD + correlation, PTK": "21.4 31.6 74.4",
    "SVD + correlation, PTS": "29.5 41.5 65.5",
    "SVD + cosine, PTK": "12.2 38.8 81",
    "SVD + cosine, PTS": "26.0 52.5 65.2",
}
SURVEY_3 = {  # P, R, N+, rP, rP+
    "RGB": "20 23 110 24 49",
    "HSV": "18 21 110 23 45",
    "Haar": "6 8 53 12 33",
    "Lasso": "24 29 127 30 51",
    "JEC": "27 32 139 33 52",
    "SVD + correlation": "12 26 53 26 38",
    "MBRM": "15 20 100 15 20",
    "ML-Boost": "12 20 108 12 24",
    "CRM": "16 19 107",
}
# P, R, N+ as the literature on Corel5K commonly quotes them; neither paper has these rows.
TOKEN_MODELS = {
    f"{name}, {tokens} tokens": figures
    for name, figures in {"translation": "6 4 49", "cmrm": "10 9 66"}.items()
    for tokens in ("our", "the original")
}
