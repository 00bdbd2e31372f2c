"""The built-in policies, one small file per family."""

from jaxbandit.policies.batched import Adaptive, BatchBayes, GapBayes
from jaxbandit.policies.bayesian import BayesUCB, Gittins, Thompson, TopTwoThompson
from jaxbandit.policies.committing import Anscombe, ExploreThenCommit, Threshold
from jaxbandit.policies.forgetting import DiscountedUCB, SlidingWindowUCB
from jaxbandit.policies.index import IMED, KLUCB, MOSS, UCB, UCBV
from jaxbandit.policies.known_best import APT, BL, BPR, GCLStar
from jaxbandit.policies.near_optimal import RS, VZ, NoMR
from jaxbandit.policies.randomised import EXP3, EpsilonGreedy, MirrorDescent
from jaxbandit.policies.tabulated import CountTable
from jaxbandit.policies.wrappers import BurnIn

__all__ = [
    "APT",
    "BL",
    "BPR",
    "EXP3",
    "IMED",
    "KLUCB",
    "MOSS",
    "RS",
    "UCB",
    "UCBV",
    "VZ",
    "Adaptive",
    "Anscombe",
    "BatchBayes",
    "BayesUCB",
    "BurnIn",
    "CountTable",
    "DiscountedUCB",
    "EpsilonGreedy",
    "ExploreThenCommit",
    "GCLStar",
    "GapBayes",
    "Gittins",
    "MirrorDescent",
    "NoMR",
    "SlidingWindowUCB",
    "Thompson",
    "Threshold",
    "TopTwoThompson",
]
