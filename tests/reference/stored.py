"""Reference values that take too long to make in every run. `test_programs` remakes them."""

# Threshold on Gaussian arms, N = 1000, scaled gaps up to 16: the best alpha and its worst case.
BEST_ALPHA, BEST_THRESHOLD = 0.564, 0.7489

# The scaled minimax regret of Gaussian arms, by equal batches and the largest scaled gap.
GAUSSIAN_MINIMAX = {(50, 20): 0.65172}

# The minimax regret of Bernoulli arms, by horizon.
BERNOULLI_MINIMAX = {20: 1.271}

FIVE_MEANS = [0.2, 0.35, 0.5, 0.6, 0.7531]
FIVE_KNOWLEDGE = {"eta": 0.6789, "best": 0.7531, "gap": 0.1531}
# Regret and its standard error at N = 500: on Bernoulli arms, then on Gaussian ones with sd 0.5.
FIVE_ARM_REGRET = {
    "UCB": [(55.59, 0.03), (25.71, 0.03)],
    "MOSS": [(25.34, 0.03), (26.28, 0.03)],
    "KLUCB": [(21.99, 0.06), (25.71, 0.03)],
    "IMED": [(20.74, 0.03), (23.50, 0.04)],
    "Thompson": [(19.79, 0.04), (22.49, 0.05)],
    "EpsilonGreedy": [(29.29, 0.10), (31.27, 0.10)],
    "NoMR": [(24.65, 0.13), (29.55, 0.15)],
    "NoMR with c": [(13.67, 0.06), (14.44, 0.08)],
    "VZ": [(24.77, 0.13), (29.73, 0.15)],
    "RS": [(8.41, 0.04), (10.01, 0.04)],
    "GCLStar": [(8.68, 0.03), (10.56, 0.04)],
    "APT": [(11.12, 0.04), (15.12, 0.05)],
    "BPR": [(10.96, 0.06), (12.54, 0.07)],
    "BL": [(11.27, 0.04), (12.51, 0.05)],
    "MirrorDescent": [(42.24, 0.05)],
}
