"""Checks of arguments, files, progress lines and threads."""
