"""`simulate`, from the compiled step to the statistics; `step` and `check_policy`."""
