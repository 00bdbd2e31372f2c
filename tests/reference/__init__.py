"""Float64 NumPy and SciPy programs that make the tests' reference values.

They share no code with the package. Tests call the quick ones directly. `stored` holds the results
of the slow ones, and `test_programs` checks that they still give them.

Throughout, a scaled gap is the difference of the means times sqrt(horizon) / sd, and a scaled
regret is the regret over sd sqrt(horizon).
"""
