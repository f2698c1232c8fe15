"""A project's paths from its own folder."""

from pathlib import Path

from ethosplat.project.paths import Project

HERE = Project(Path())
