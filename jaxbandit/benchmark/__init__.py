"""What `jaxbandit benchmark` runs: checks of the results, and speeds beside plain JAX."""
