"""Print each requirement of pyproject.toml that has a lower bound, pinned to that bound."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
requirements = project["dependencies"] + extras["dask"] + extras["sklearn"] + extras["test"]
print(*(own.replace(">=", "==") for own in requirements if ">=" in own), sep="\n")
