"""The commands that fit a model, score rows with it, and export it: `liftkit fit`, `score` and `sql`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import liftkit as lk
from liftkit.analyses.registry import ANALYSES
from liftkit.cli.analyses import emit_result, help_of, options_of, require_options, run_and_announce
from liftkit.cli.build import command, file_command
from liftkit.cli.options import PATH, option, output_option
from liftkit.cli.stderr import stderr
from liftkit.cli.supervisor import show_notes
from liftkit.display.layouts import IMPORTANCE, SHAPES, Layout
from liftkit.errors import DataError
from liftkit.models.registry import DEFAULT_KIND, MODEL_KINDS
from liftkit.phrases import counted, printable

if TYPE_CHECKING:
    from liftkit.io.file_source import FileSource

# The further tables of a model that has these attributes, or these methods.
_ATTRIBUTES = {"importance": IMPORTANCE, "shapes": SHAPES}
_METHODS = {"tests": ("feature_tests", "feature"), "effects": ("marginal_effects", "term")}


@file_command(
    "fit",
    option("--kind", "The kind of model.", click.Choice(list(MODEL_KINDS)), default=DEFAULT_KIND),
    *options_of(*(ANALYSES[kind] for kind in MODEL_KINDS)),
    option(
        "--show",
        "The table to give: terms, importance, shapes, a likelihood-ratio test for each feature, or average marginal "
        "effects.",
        click.Choice(["terms", *_ATTRIBUTES, *_METHODS]),
        default="terms",
    ),
    output_option("Save the model as .json, or the table as .csv, .parquet, .xlsx or .html.", ".html"),
    help=help_of(ANALYSES[DEFAULT_KIND]),
)
def fit(source: "FileSource", kind: str, show: str, output: Path | None = None, **given: Any) -> None:
    from liftkit.cli.output import emit
    from liftkit.lazy import resolve

    analysis, suffix = ANALYSES[kind], output.suffix.lower() if output else ""
    require_options(analysis, given)
    MODEL_KINDS[kind].check_options(given.keys() - {"outcome"})
    if not hasattr(resolve(MODEL_KINDS[kind].model), _METHODS[show][0] if show in _METHODS else show):
        raise click.BadParameter(f"a model of the kind {kind} has no {show}.", param_hint="--show")
    if show in _METHODS and suffix == ".html":
        raise DataError("This table has no chart. Write it as CSV or xlsx.")
    call = run_and_announce(analysis, source, given)
    further = getattr(call.result, _METHODS[show][0])(source) if show in _METHODS else None
    if suffix == ".json":
        call.result.save(output)
        stderr.say(f"Saved the model to {output}.")
        output = None
    if further is not None:
        emit(further, output, Layout(first_column=_METHODS[show][1]))
    elif show in _ATTRIBUTES and suffix != ".html":
        emit(getattr(call.result, show), output, _ATTRIBUTES[show])
    elif output or call.result.terms.height:
        emit_result(analysis, call, output)


@file_command(
    "score",
    *options_of(ANALYSES["score"]),
    output_option("Write the rows to a .csv, .parquet, .json or .xlsx file."),
    help=help_of(ANALYSES["score"]),
)
def score(source: "FileSource", model: Path, name: str = "score", explain: int = 0, output: Path | None = None) -> None:
    from liftkit.cli.output import emit_parts
    from liftkit.models.predict import ScoredRows

    fitted = lk.load(model)
    if output is not None:
        written = fitted.predict_to(source, output, name=name, explain=explain)
        stderr.say(f"Wrote {counted(written, 'row')} to {output}.")
        return
    rows = ScoredRows(fitted, source, name, explain, with_types=False)
    emit_parts(iter(rows), len(rows.columns))
    show_notes(rows.notes)


@command(
    "sql",
    click.Argument(["model"], type=PATH, help="A saved model."),
    option("--dialect", "The database.", click.Choice(["duckdb", "postgresql", "sqlite", "spark"]), default="duckdb"),
)
def sql(model: Path, dialect: str) -> None:
    """Print a saved model as a SQL expression that scores rows.

    \b
      liftkit sql model.json --dialect postgresql
    """
    expression = lk.load(model).to_sql(dialect)
    stderr.stop()
    print("\n".join(map(printable, expression.split("\n"))) if sys.stdout.isatty() else expression)
