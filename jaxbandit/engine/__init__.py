"""The Monte Carlo engine: a pure compiled core and a host driver."""
