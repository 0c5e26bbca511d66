"""`Advice`: the score cut-off, target class and leak warnings that a campaign's model keeps for `select`."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Cutoff:
    """Contact pays for the top `depth` of the customers. The model scores the last of them `min_score`."""

    depth: float
    min_score: float
    cost: float
    budget: float | None


@dataclass(frozen=True)
class Advice:
    event: str | None = None  # the class to target, if the model gives several
    leaks: list[str] = field(default_factory=list)  # warnings about features that the model uses
    cutoff: Cutoff | None = None
