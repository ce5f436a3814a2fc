"""The settings of adaptation. They import no JAX, so that the command line's help is quick."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class LevelSettings:
    patch: tuple[int, int] = (8, 8)
    filters: int = 400
    patches_per_image: int = 64
    sparsity: float = 0.2
    """λ of eq. 3."""
    discrimination: float = 30.0
    """β of eq. 7. At 0 the features are the paper's generative ones."""
    learning_rate: float = 0.015


@dataclass(frozen=True)
class HierarchySettings:
    level: LevelSettings = LevelSettings()
    """What the levels share. Level 3's patch is the whole of its input."""
    steps: tuple[int, int, int] = (400, 80, 120)
    """Of each level, in the first round."""
    warm_share: float = 0.25
    """Later rounds go on from the last one's filters, for this share of the steps."""
    training_crops: int = 384


@dataclass(frozen=True)
class PaperSettings:
    features: Literal["hybrid", "generative", "hog"] = "hybrid"
    scoring: Literal["svm", "level1", "level2", "level3", "levels"] = "svm"
    """The SVM, or the weights `T` of one level or of all three, once the loop has ended."""
    crop_shape: tuple[int, int] = (128, 64)
    most_examples: int = 1792
    hierarchy: HierarchySettings = HierarchySettings()


@dataclass(frozen=True)
class AdaptSettings:
    """The stages of the default method."""

    tubelets: bool = True
    """Link boxes over time, fill their gaps and smooth them."""
    student: bool = True
    """Train a detector for this video, to find what is still missing."""
    student_steps: int = 800
    """Training steps of the student."""
