"""What every evaluator shares: the policy, what it sees, the transition and sweeps."""
