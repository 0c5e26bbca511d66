"""What `target` and `uplift_model` learn about using a model, which a contact list needs and a saved file keeps."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Cutoff:
    """How deep it pays to go: to `depth` of the customers judged, where the model gives `min_score`."""

    depth: float
    min_score: float
    cost: float
    budget: float | None


@dataclass(frozen=True)
class Advice:
    event: str | None = None  # the class to target, of several
    leaks: list[str] = field(default_factory=list)  # warnings about features that the model uses
    cutoff: Cutoff | None = None
