from pathlib import Path

import pytest

from hmmx.tagging import Tagger, read_tagged


@pytest.fixture(scope="session")
def fixtures():
    return Path(__file__).with_name("fixtures")


@pytest.fixture(scope="session")
def sentences(fixtures):
    return read_tagged(fixtures / "made_up.txt")


@pytest.fixture(scope="session")
def tagger(sentences):
    return Tagger.train(sentences)
