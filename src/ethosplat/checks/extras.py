"""The packages that optional stages need."""

from importlib.util import find_spec

from ethosplat.project.config import Config
from ethosplat.wording import listed

# By the name that the config's section and the package's extra share.
_MODULES = {"skinning": ["pygltflib", "skimage"], "morphology": ["robust_laplacian", "skimage"]}
_MODULES |= {"neural": ["pynapple", "pynwb"]}


def missing_extras(config: Config) -> list[str]:
    """Name each stage that is turned on and cannot run here."""
    return [
        f"`{stage}.enabled` needs {listed(absent)}, which this Python lacks. "
        f"In ethosplat's folder, run: pip install '.[{stage}]'"
        for stage, modules in _MODULES.items()
        if getattr(config, stage).enabled and (absent := [m for m in modules if not find_spec(m)])
    ]
