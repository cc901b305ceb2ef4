import pytest

import hmmx


@pytest.fixture
def weather():
    return hmmx.HMM(
        start={"Sunny": 0.6, "Rainy": 0.4},
        transitions={"Sunny": {"Sunny": 0.7, "Rainy": 0.3}, "Rainy": {"Sunny": 0.4, "Rainy": 0.6}},
        emissions=hmmx.Categorical(
            {
                "Sunny": {"Play": 0.7, "Study": 0.2, "Work": 0.1},
                "Rainy": {"Play": 0.1, "Study": 0.3, "Work": 0.6},
            }
        ),
    )


@pytest.fixture
def levels(weather):
    return weather.replace(emissions=hmmx.Gaussian([0.0, 3.0], [1.0, 4.0]))


@pytest.fixture
def plane(weather):
    return weather.replace(emissions=hmmx.Gaussian([[0, 1], [3, -1]], [[1, 2], [4, 1]]))


@pytest.fixture
def two_worlds():
    """Two states that never meet, so that one can fall far below a float's range and recover."""
    return hmmx.HMM([0.5, 0.5], [[1, 0], [0, 1]], hmmx.Categorical([[1, 0], [0.125, 0.875]]))
