"""Reading an experiment's results, as people save them."""
