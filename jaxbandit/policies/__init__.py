"""The built-in policies, one small file per family."""

from jaxbandit.policies.batched import Adaptive, BatchBayes, GapBayes
from jaxbandit.policies.committing import Anscombe, ExploreThenCommit, Threshold
from jaxbandit.policies.index import IMED, KLUCB, MOSS, UCB
from jaxbandit.policies.known_best import APT, BL, BPR, GCLStar
from jaxbandit.policies.near_optimal import RS, VZ, NoMR
from jaxbandit.policies.randomised import EpsilonGreedy, MirrorDescent, Thompson
from jaxbandit.policies.tabulated import CountTable
from jaxbandit.policies.wrappers import BurnIn

__all__ = [
    "APT",
    "BL",
    "BPR",
    "IMED",
    "KLUCB",
    "MOSS",
    "RS",
    "UCB",
    "VZ",
    "Adaptive",
    "Anscombe",
    "BatchBayes",
    "BurnIn",
    "CountTable",
    "EpsilonGreedy",
    "ExploreThenCommit",
    "GCLStar",
    "GapBayes",
    "MirrorDescent",
    "NoMR",
    "Thompson",
    "Threshold",
]
