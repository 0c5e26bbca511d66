"""Reading a spec file and checking its keys."""

import os
import tomllib
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from liftkit.errors import DataError
from liftkit.parameters import Takes
from liftkit.phrases import did_you_mean, listed
from liftkit.reporting.config import parameters as filling
from liftkit.reporting.config import schema as keys
from liftkit.reporting.config.schema import AlertSpec, Freshness, LoadedSpec, SectionSpec, Spec, Volume
from liftkit.reporting.config.values import at_key
from liftkit.reporting.sections import SECTION_KINDS

_MAX_BYTES = 1_000_000
_SECRETS = ("password", "user", "username", "login", "token")


def load_spec(path: str | os.PathLike[str], parameters: Mapping[str, Any] | None = None) -> LoadedSpec:
    file = Path(path).expanduser()
    try:
        with file.open("rb") as stream:
            content = stream.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise ValueError(f"it is over {_MAX_BYTES:,} bytes")
        document = tomllib.loads(text := content.decode("utf-8-sig"))
    except OSError as error:
        raise DataError(f"Could not open the spec {path}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise DataError(
            f"{path} is not a TOML file in UTF-8: {error}. `liftkit init` writes one to start from."
        ) from error
    with at_key(str(path)):
        try:
            spec = Spec.model_validate(document)
        except ValidationError as error:
            raise DataError(" ".join(_explain_error(each, document) for each in error.errors()[:3])) from error
        loaded = LoadedSpec(
            file.absolute(),
            spec,
            filling.resolve_parameters(spec.parameters, parameters or {}, text),
            sha256(content).hexdigest(),
        )
        _check_spec(loaded)
    return loaded


def _explain_error(error: Any, document: dict[str, Any]) -> str:
    """One of pydantic's errors, as a sentence about a key of the spec."""
    place = [part for part in error["loc"] if part != "[key]"]
    tables: dict[str, Any] = {"sources": keys.SourceSpec, "mail": keys.MailSpec}
    table = tables.get(place[0], Spec) if len(place) > 1 else Spec
    if place[0] == "alerts" and len(place) > 2:
        tag = place.pop(2)
        table = next(each for each in AlertSpec.__args__ if tag in each.model_fields["kind"].annotation.__args__)
    if (
        place[0] == "sections"
        and len(place) > 2
        and isinstance(name := document["sections"][place[1]].get("name"), str)
        and place[2] != "name"
    ):
        place[1] = name
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place)[1:]
    if error["type"] == "missing":
        return f"{key} is missing."
    if error["type"] == "extra_forbidden":
        if place[0] == "mail" and place[-1] in _SECRETS:
            return f"{key} is not allowed: set LIFTKIT_SMTP_USER and LIFTKIT_SMTP_PASSWORD in the environment."
        known = [field.alias or name for name, field in table.model_fields.items()]
        return f"{key} is not a key.{did_you_mean(str(place[-1]), known) or f' There are {listed(known, 20)}.'}"
    if error["type"] == "string_pattern_mismatch":
        wanted = {"mail": "a plain address or host name"}.get(place[0], "up to 40 letters, digits, _ or -")
        return f"{key} must be {wanted}; got {error['input']!r}."
    if error["type"] == "value_error":
        return f"{key}: {str(error['ctx']['error']).rstrip('.')}."
    if error["type"].startswith("union_tag"):
        return f"{key}.kind must be freshness, volume, drift, calibration or lift_decay."
    got = "" if isinstance(error["input"], dict | list) else f"; got {error['input']!r}"
    return f"{key} {error['msg'].partition(' ')[2]}{got}."


def _check_spec(loaded: LoadedSpec) -> None:
    spec, names = loaded.spec, list[str]()
    _check_text(loaded, "title", spec.title)
    for name, source in spec.sources.items():
        _check_text(loaded, f"sources.{name}", [source.path, source.table, source.sheet])
        _check_sql(f"sources.{name}", {"sql": source.sql, "where": source.where})
    for section in spec.sections:
        if section.name.casefold() in map(str.casefold, names):
            raise DataError(f"sections.{section.name}.name is used twice. Each section needs its own.")
        _check_section(loaded, section)
        names.append(section.name)
    for place, alert in enumerate(spec.alerts, 1):
        _check_alert(spec, f"alerts[{place}]", alert)
    if spec.mail:
        _check_text(loaded, "mail.subject", (spec.mail.subject or "").replace("{headline}", ""))


def _check_choice(key: str, value: object, choices: Any) -> None:
    if value not in choices:
        raise DataError(
            f"{key} must be one of {listed(choices, 20) or 'none here'}; got "
            f"{value!r}.{did_you_mean(str(value), choices)}"
        )


def _check_text(loaded: LoadedSpec, key: str, value: Any) -> None:
    if unset := [name for name in filling.names_in(value) if name not in (*loaded.parameters, *filling.BUILT_IN)]:
        raise DataError(
            f"{key} uses {{{unset[0]}}}, which has no value. Add it to [parameters], or set it when you run the report."
        )


def _check_sql(key: str, queries: Mapping[str, Any], *, binds_parameters: bool = True) -> None:
    """A parameter that was filled into SQL as text would become code."""
    for name, query in queries.items():
        if found := filling.names_in(query):
            advice = f"where a parameter is written ${found[0]}, without quotes or braces"
            raise DataError(f"{key}.{name} is SQL, {advice if binds_parameters else 'which cannot use a parameter'}.")


def _check_section(loaded: LoadedSpec, section: SectionSpec) -> None:
    key, sources, arguments = f"sections.{section.name}", loaded.spec.sources, section.arguments
    _check_choice(f"{key}.kind", section.kind, list(SECTION_KINDS))
    kind = SECTION_KINDS[section.kind]
    parameters, reads_one_source = kind.parameters, kind.analysis.rows is not None
    if section.source is not None or (len(sources) > 1 and reads_one_source):
        _check_choice(f"{key}.source", section.source, list(sources))
    for name, value in arguments.items():
        if name not in parameters:
            hint = (
                did_you_mean(name, [*parameters, *SectionSpec.model_fields]) or f" There are {listed(parameters, 40)}."
            )
            raise DataError(f"{key}.{name} is not a key of a {section.kind} section.{hint}")
        if parameters[name].takes is Takes.MORE_ROWS:
            _check_choice(f"{key}.{name}", value, list(sources))
    if absent := [name for name, each in parameters.items() if each.required and name not in arguments]:
        raise DataError(f"{key}.{absent[0]} is missing.")
    compares_periods = kind.compares_periods and "earlier" not in arguments
    if reads_one_source and sources[loaded.source_name(section)].time is None:
        for name, needs_dates in (
            ("window", section.window not in (None, "all")),
            ("horizon", section.horizon and "horizon" not in parameters),
            ("kind", compares_periods),
        ):
            if needs_dates:
                raise DataError(f"{key}.{name} needs dates: give sources.{loaded.source_name(section)}.time.")
    if compares_periods and section.window == "all":
        raise DataError(f"{key}.window must be a length, since {section.kind} compares it with the one before.")
    queries = {name: value for name, value in arguments.items() if parameters[name].takes is Takes.SQL}
    _check_sql(key, queries, binds_parameters=kind.queries_sources)
    for name, value in (arguments | {"title": section.title}).items():
        _check_text(loaded, f"{key}.{name}", value)


def _check_alert(spec: Spec, key: str, alert: AlertSpec) -> None:
    if isinstance(alert, Freshness | Volume):
        _check_choice(f"{key}.source", alert.source, list(spec.sources))
    else:
        kinds = [name for name, kind in SECTION_KINDS.items() if alert.kind.replace("-", "_") in kind.analysis.alerts]
        watchable = [each.name for each in spec.sections if each.kind in kinds]
        _check_choice(f"{key}.section, of the kind {' or '.join(kinds)},", alert.section, watchable)
