"""Print the benchmark tables as Markdown: python benchmarks/run.py [section ...]"""

import argparse
import importlib
import platform

import jax

from jaxbandit.utils.threads import cores

SECTIONS = (
    "engine",
    "policies",
    "bandits",
    "extensions",
    "scaling",
    "functions",
    "descent",
    "commands",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="section", help=", ".join(SECTIONS))
    sections = parser.parse_args().sections or SECTIONS
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    print(
        f"Python {platform.python_version()}, jax {jax.__version__}, "
        f"{jax.devices()[0].device_kind}, {cores()} cores"
    )
    for section in sections:
        importlib.import_module(section).run()
