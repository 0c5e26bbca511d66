"""What a report's TOML file may hold."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator

from liftkit.columns.durations import Duration, to_duration
from liftkit.reporting.periods import Period, Unit, periods_for


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone. Examples are UTC, Europe/London and Asia/Seoul") from None
    return name


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Length: TypeAlias = Annotated[Duration, PlainValidator(lambda value: to_duration("it", value, may_be_zero=True))]
Window: TypeAlias = Annotated[
    Duration | Literal["all"], PlainValidator(lambda value: value if value == "all" else to_duration("it", value))
]
Zone: TypeAlias = Annotated[str, AfterValidator(_zone)]
Name: TypeAlias = Annotated[str, Field(pattern=r"^\w[\w-]{0,39}$")]
Address: TypeAlias = Annotated[str, Field(pattern=r"^[!#-'*+\--9=?A-Z^-~]+@[A-Za-z0-9.-]+$")]
Share: TypeAlias = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count: TypeAlias = Annotated[int, Field(ge=0)]


class Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class SourceSpec(Keys):
    path: str
    table: str | None = None
    sql: str | None = None
    sheet: str | int | None = None
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    drop_first: Count | None = None
    drop_last: Count | None = None
    where: str | None = None
    time: str | None = None
    timezone: Zone | None = None
    max_age: Length | None = None


class SectionSpec(Keys):
    """Any other key is an argument of the section's analysis."""

    model_config = ConfigDict(extra="allow")

    name: Name
    kind: Annotated[str, AfterValidator(lambda kind: kind.replace("-", "_"))]
    source: str | None = None
    title: str | None = None
    window: Window | None = None
    horizon: Length | None = None

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Freshness(Keys):
    kind: Literal["freshness"]
    source: str
    max_age: Length | None = None
    min_sample: Count = 1


class Volume(Keys):
    kind: Literal["volume"]
    source: str
    tolerance: Share = 0.3
    min_sample: Count = 100


class Drift(Keys):
    kind: Literal["drift"]
    section: str
    max_psi: Share = 0.25
    min_sample: Count = 500


class Calibration(Keys):
    kind: Literal["calibration"]
    section: str
    tolerance: Share = 0.25
    min_sample: Count = 100


class LiftDecay(Keys):
    kind: Literal["lift_decay", "lift-decay"]
    section: str
    tolerance: Share = 0.25
    baseline: Share | None = None
    min_sample: Count = 200


AlertSpec: TypeAlias = Freshness | Volume | Drift | Calibration | LiftDecay


class MailSpec(Keys):
    host: Annotated[str, Field(pattern=r"^[A-Za-z0-9.:_-]+$")]
    port: Annotated[int, Field(ge=1, le=65535)] = 587
    tls: Literal["starttls", "implicit"] | None = None
    ca_file: str | None = None
    sender: Address = Field(alias="from")
    to: Annotated[list[Address], Field(min_length=1), BeforeValidator(_listed)]
    subject: str | None = None
    when: Literal["always", "alerts"] = "always"


class Spec(Keys):
    title: Annotated[str, Field(min_length=1)]
    name: str | None = None
    period: Unit
    timezone: Zone = "UTC"
    lag: Length = Duration()
    parameters: dict[str, Any] = {}
    sources: Annotated[dict[Name, SourceSpec], Field(min_length=1)]
    sections: Annotated[list[SectionSpec], Field(min_length=1)]
    alerts: list[Annotated[AlertSpec, Field(discriminator="kind")]] = []
    mail: MailSpec | None = None

    @property
    def named_zone(self) -> str | None:
        return self.timezone if "timezone" in self.model_fields_set else None

    def periods(self, as_of: object) -> list[Period]:
        """If the spec names no zone, a run on Monday morning by the caller's clock reports the week just ended."""
        return periods_for(as_of, self.period, self.named_zone, self.lag)


@dataclass(frozen=True)
class LoadedSpec:
    """A checked spec, with where it came from and the values of its parameters."""

    path: Path
    spec: Spec
    parameters: dict[str, Any]
    sha256: str

    def beside(self, path: object) -> Path:
        """Paths in a spec are relative to it."""
        return self.path.parent / Path(str(path)).expanduser()

    def source_name(self, section: SectionSpec) -> str:
        return section.source or next(iter(self.spec.sources))
