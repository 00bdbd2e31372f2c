"""Random draws, array tricks for the compiler, and the Gaussian mesh and Bayes recursion."""
