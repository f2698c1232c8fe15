"""The typed contents of ``config/config.yaml``."""

from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    field_validator,
)

from ethosplat.project.bins import MeasuresConfig
from ethosplat.project.design import ComparisonsConfig
from ethosplat.project.neural import NeuralConfig
from ethosplat.project.section import Column, Name, Section, Text
from ethosplat.store.files import digest

Factor = Annotated[float, Field(gt=0, le=64)]
Corner = tuple[Annotated[int, Field(ge=0)], Annotated[int, Field(ge=0)]]

_SHORT_CHUNK = 400  # steps, which one shard can hold
_ROUND_STEPS = 100  # of which a longer chunk is a multiple, so that it has many divisors


class RigConfig(Section):
    """A set of calibrated cameras."""

    calibration: str
    """A [calibration](calibration.md): one file, or one per camera with `{camera}` in the path."""
    units: Literal["mm", "cm", "m"]
    """The calibration's unit of length."""
    cameras: dict[Text, Text] = {}
    """Video name to calibration name, only where they differ."""
    holdout: list[Text] = []
    """Video names of cameras that are used for scoring and nothing else."""
    ignore: list[Text] = []
    """Cameras to leave out of all recordings: calibrated ones without video, or videos without
    calibration. For one recording, use the sheet's [`ignore`](inputs.md#leaving-a-camera-out)."""
    up: tuple[float, float, float] | None = None
    """The upward direction in the calibration's frame. Found from the animal if left out."""
    scale: Factor | dict[Text, Factor] = 1.0
    """Video pixels per calibration pixel, if the whole picture was
    [resized](inputs.md#size). One value, or one by camera."""
    crop: Corner | dict[Text, Corner] | None = None
    """The `[left, top]` calibration pixel at which the video begins, if it was cut out of the
    image. One pair, or one by camera."""

    def scale_of(self, camera: str) -> float:
        """Return the `scale` of one video name."""
        return self.scale.get(camera, 1.0) if isinstance(self.scale, dict) else self.scale

    def crop_of(self, camera: str) -> tuple[int, int] | None:
        """Return the `crop` of one video name."""
        return self.crop.get(camera) if isinstance(self.crop, dict) else self.crop


class ModelConfig(Section):
    """What is learned, and from which steps."""

    name: Name = "default"
    """The folder under `results/models/`. A finished model is frozen; a new name retrains."""
    recordings: list[Text] = []
    """The recordings to learn from. Empty means all that the sheet holds at training."""
    train_share: float = Field(default=0.65, gt=0, le=0.95)
    """The leading share of each of them to learn from. Scores come from the rest."""
    seed: int = Field(default=0, ge=0)
    """Seeds all sampling and training."""


class MasksConfig(Section):
    """How the animal is cut out of each view."""

    method: Literal["distilled", "sam2", "import"] = "distilled"
    """The small segmenter that SAM2 teaches, SAM2's video tracker, or the sheet's `masks`."""
    sam2_model: str = "facebook/sam2.1-hiera-tiny"
    """A Hugging Face name, or a folder of weights."""
    sam2_size: Literal[256, 512, 1024] = 512
    """The side of SAM2's input, in pixels."""
    crop_size: int = Field(default=192, ge=64, le=512, multiple_of=32)
    """The side of the animal-centered crops, in pixels."""
    keyframes: int = Field(default=48, ge=2, le=500)
    """How many steps SAM2 masks for teaching, per rig."""
    iterations: int = Field(default=1600, ge=1)
    """Training iterations of the small segmenter."""
    sam2_budget: int = Field(default=10, ge=0, le=1000)
    """On how many steps in 1,000 SAM2 is asked again about a view that disagrees."""


class SplatConfig(Section):
    """The splat network."""

    iterations: int = Field(default=0, ge=0)
    """Iterations of fine-tuning the shipped network. On mice, 200 of them gain nothing."""
    sample_steps: int = Field(default=300, ge=4, le=5000)
    """How many steps per rig serve to find the floor, and to train on."""


class EmbeddingConfig(Section):
    """The pose embedding."""

    method: Literal["fast", "exact"] = "fast"
    """Whether a third of a splat's Gaussians are read, or all of them."""
    view_size: int = Field(default=32, ge=32, le=224)
    """Only of an older basis, which rendered views: their side, in pixels."""
    sample_steps: int = Field(default=3000, ge=16, le=20000)
    """How many steps of the cohort the basis is fitted on."""
    color: bool = True
    """Only of an older basis: whether the coat counts. A new one sees shape alone."""
    nuisances: list[Column] = []
    """Sheet columns that the embedding must not tell, such as `[animal, day]`. `size` is
    measured, if the sheet has no such column."""


class BehaviorConfig(Section):
    """Behavior labels or motifs."""

    window_s: float = Field(default=0.6, gt=0, le=30)
    """The stretch of posture and motion around a step that decides its behavior, in seconds."""
    motifs: int = Field(default=8, ge=2, le=100)
    """How many motifs to find."""
    features: Literal["embedding", "pose_code"] = "embedding"
    """What stands for posture in the classifier, the motifs and `ethosplat similar`. The pose code
    needs `morphology.enabled`."""


class KeypointsConfig(Section):
    """Named [keypoints](keypoints.md) of a rodent, with no labels."""

    detect: bool = False
    """Whether to detect them, in the recordings for which the sheet names no `keypoints`."""
    method: Literal["vary", "translate", "masks"] = "vary"
    """How the synthetic rodent is made to pass for the animal: by random bodies and coats, by a
    learned warp and painter, or as randomly warped silhouettes."""
    iterations: int = Field(default=1500, ge=1, le=1_000_000)
    """Training iterations of the detector, and as many of the translator."""


class SkinningConfig(Section):
    """A [reposable mesh](skinning.md) of each animal, with joint angles. It needs keypoints."""

    enabled: bool = False
    """Whether to make them."""
    recordings: list[Text] = []
    """The recordings to pose. Empty means all that have keypoints."""
    bones: list[tuple[str, str]] = []
    """Pairs of keypoints that form one tree, such as `[[neck, nose], [neck, back]]`. Empty means
    the built-in tree for detected keypoints, and one found from the distances for imported ones."""
    iterations: int = Field(default=2000, ge=1, le=1_000_000)
    """Training iterations, and as many again for the invertible networks."""
    invertible: bool = False
    """Whether to learn soft motion with two invertible networks. A [patent](invertible.md) covers
    them."""

    @field_validator("bones")
    @classmethod
    def _one_tree(cls, bones: list[tuple[str, str]]) -> list[tuple[str, str]]:
        pieces = {name: {name} for bone in bones for name in bone}
        for start, end in bones:
            if end in pieces[start]:
                raise ValueError(f"[{start}, {end}] closes a loop, so leave it out")
            joined = pieces[start] | pieces[end]
            pieces |= dict.fromkeys(joined, joined)
        if bones and (apart := pieces.keys() - pieces[bones[0][0]]):
            raise ValueError(f"no bones lead from {bones[0][0]} to {min(apart)}, so add one")
        return bones


class MorphologyConfig(Section):
    """Separate [codes for build and pose](morphology.md), and plain body measures."""

    enabled: bool = False
    """Whether to make them."""
    min_animals: int = Field(default=8, ge=2)
    """With fewer animals under `model.recordings`, the shipped weights are used as they are."""
    iterations: int = Field(default=2000, ge=1, le=1_000_000)
    """Training iterations of the autoencoder, and as many of the VAE."""


class SyntheticConfig(Section):
    """A synthetic cohort, filmed into `synthetic/` before anything else runs."""

    animals: int = Field(default=3, ge=1, le=100)
    """One recording each, named `mouse1`, `mouse2` and so on."""
    steps: int = Field(default=720, ge=10)
    """The length of each recording, at 15 steps a second."""
    seed: int = Field(default=0, ge=0)
    """Seeds the animals and what they do."""
    pair_steps: int = Field(default=0, ge=0)
    """Above 0, `mouse1` and `mouse2` are also filmed together for this long, into `pair/`."""


class Config(Section):
    """The whole file."""

    rigs: dict[Name, RigConfig] = Field(min_length=1)
    """The rigs, by the names that the recording sheet uses."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where networks and kernels run. `auto` takes a GPU if a probe there matches the CPU."""
    chunk_steps: int = Field(default=3400, ge=10, le=100_000)
    """How many steps one job handles. Above 400, it is rounded down to a multiple of 100."""
    scratch_gb: float = Field(default=16, ge=0, le=1_000_000)
    """The most temporary data to keep. Jobs that find no room decode their video twice."""
    model: ModelConfig = ModelConfig()
    masks: MasksConfig = MasksConfig()
    splat: SplatConfig = SplatConfig()
    embedding: EmbeddingConfig = EmbeddingConfig()
    behavior: BehaviorConfig = BehaviorConfig()
    keypoints: KeypointsConfig = KeypointsConfig()
    skinning: SkinningConfig = SkinningConfig()
    morphology: MorphologyConfig = MorphologyConfig()
    measures: MeasuresConfig = MeasuresConfig()
    neural: NeuralConfig = NeuralConfig()
    comparisons: ComparisonsConfig = ComparisonsConfig()
    synthetic: SyntheticConfig | None = None

    @property
    def chunk_length(self) -> int:
        """The steps of a chunk: a number that shards of a useful size divide."""
        steps = self.chunk_steps
        return steps if steps <= _SHORT_CHUNK else steps - steps % _ROUND_STEPS

    @property
    def detector_digest(self) -> str:
        """What names the keypoint detector, so that other settings train another beside it."""
        return digest(self.frozen_settings("keypoints"))

    @property
    def morphology_digest(self) -> str:
        """What names the morphology model, likewise."""
        return digest(self.frozen_settings("morphology"))

    def behavior_settings(self) -> dict[str, Any]:
        """Return the settings that a behavior model is bound to. The embedding goes unnamed."""
        own = {f"behavior.{key}": value for key, value in self.behavior.model_dump().items()}
        if self.behavior.features == "pose_code":
            return own | self.frozen_settings("morphology")
        del own["behavior.features"]
        return own | self.frozen_settings("embedding")

    def frozen_settings(self, part: str) -> dict[str, Any]:
        """Return the settings that a trained part (a section's name) is bound to."""
        unbound = (
            {"method", "sam2_budget"} if part == "masks" else {"detect", "enabled", "recordings"}
        )
        own = getattr(self, part).model_dump(exclude=unbound, mode="json")
        settings = {f"{part}.{key}": value for key, value in own.items()}
        if part == "masks":
            settings["masks.method is import"] = self.masks.method == "import"
        return settings | {
            "model.train_share": self.model.train_share,
            "model.seed": self.model.seed,
        }
