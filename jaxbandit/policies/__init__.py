"""The built-in policies, one small file per family."""
