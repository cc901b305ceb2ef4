"""A part-of-speech tagger: a second-order HMM, estimated by counting and decoded by the engine."""

from hmmx.tagging.corpus import read_tagged
from hmmx.tagging.evaluation import Evaluation
from hmmx.tagging.tagger import Tagger, Tagging

__all__ = ["Evaluation", "Tagger", "Tagging", "read_tagged"]
