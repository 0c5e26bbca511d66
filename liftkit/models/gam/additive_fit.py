"""The steps of an additive fit, in order: sample, bases, main effects, interactions, and then every row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from liftkit.columns.infer import CategoryColumn
from liftkit.engine import progress
from liftkit.engine.arrays import Array, Floats, offsets_of
from liftkit.engine.parallel import chunk_slices, run_all, single_threaded_blas
from liftkit.errors import LimitError
from liftkit.limits import MAX_COEFFICIENTS, MAX_GAM_FEATURES
from liftkit.models.features.columns import EncodedColumns, Input
from liftkit.models.features.encoder import Encoder, some_rows
from liftkit.models.features.fit_encoder import fit_encoder
from liftkit.models.gam.backfit import Backfit
from liftkit.models.gam.basis import Basis, make_basis
from liftkit.models.gam.families import Family
from liftkit.models.gam.interactions import MOST_FEATURES, FoundTable, find_tables
from liftkit.models.gam.main_effects import Block, DenseBlock, Design, DiagonalBlock, pack_blocks
from liftkit.models.gam.predictor import AdditivePredictor, Shape, Table, positions_of, slots_of
from liftkit.models.gam.refit import CHUNK_ROWS, Chunk, refit, split_by_block
from liftkit.models.gam.sample import draw_sample
from liftkit.models.training_data import TrainingData, TrainingParts
from liftkit.notes import note

_FIRST_LEVEL_VARIANCE = 0.05


@dataclass(frozen=True)
class AdditiveOptions:
    interactions: bool
    directions: Mapping[str, int]  # 1 for each column whose curve must rise, and -1 for one that must fall
    seed: int


@dataclass(frozen=True)
class AdditiveFit:
    encoder: Encoder
    predictor: AdditivePredictor
    log_likelihood: float
    sweeps: int
    notes: list[str]


@dataclass(frozen=True)
class _Place:
    """Where a feature's coefficients are."""

    basis: Basis
    block: int
    span: slice


@single_threaded_blas()
def fit_additive(
    training: TrainingParts, family: Family, response: Callable[[TrainingData], Floats], options: AdditiveOptions
) -> AdditiveFit:
    """`training` has only usable rows, and weights that count rows."""
    _check_size(training.metadata)
    encoder, encode, _, _ = fit_encoder(replace(training, metadata=replace(training.metadata, formulas=[])))
    progress.begin("Fitting curves")
    sample = draw_sample(training, options.seed)
    encoded, weights = encode(sample.rows).columns, sample.rows.row_weights()
    found = run_all(lambda source: make_basis(source, encoded[source.name], weights), encoder.inputs)
    bases = [each for each in found if each is not None]
    positions = _positions([(each.source, each.knots) for each in bases], encoded)
    blocks, places = _main_blocks(bases, positions, sample.rows.size, options.directions)
    fit = Backfit(family, response(sample.rows), weights, blocks)
    fit.fit_main_effects()

    tables: list[FoundTable] = []
    if options.interactions:
        progress.begin("Searching for interactions")
        # A table could turn a monotone curve back.
        free = [each for each in places if each.basis.source.name not in options.directions]
        largest = sorted(free, key=lambda each: -_spread(each, blocks))[:MOST_FEATURES]
        searched = [each.basis for each in free if any(each is other for other in largest)]
        tables = find_tables(
            fit, searched, {each.source.name: slots_of(positions[each.source.name]) for each in searched}
        )
    every: list[Block] = [
        *blocks,
        *(DiagonalBlock(each.cells.astype(np.float32), each.table.effects, each.variance) for each in tables),
    ]

    notes: list[str] = []
    if sample.is_complete:
        log_likelihood, counts = fit.log_likelihood, np.concatenate([each.design.totals(weights) for each in every])
    else:
        totals = training.parts.reduce(
            lambda part: np.array([response(part) @ part.row_weights(), part.row_weights().sum()])
        )
        blocks[0].coefficients[0] += family.link(totals[0] / totals[1]) - family.link(
            fit.response @ weights / weights.sum()
        )
        chunks_of = _chunker(every, places, [each.table for each in tables])
        chunks = training.parts.map(lambda part: chunks_of(encode(part).columns, response(part), part.row_weights()))
        log_likelihood, counts = refit(fit, every, chunks.cache())
        text = "The knots, the shrinkage and the interactions were chosen on a sample, and then fitted to every row."
        notes.append(note("form_from_sample", text))
    predictor = _centred_predictor(every, places, [each.table for each in tables], counts, options.directions)
    return AdditiveFit(encoder, predictor, log_likelihood, fit.sweeps, notes)


def _check_size(training: TrainingData) -> None:
    if len(training.columns) > MAX_GAM_FEATURES:
        raise LimitError(f"There are {len(training.columns):,} features, past the limit of {MAX_GAM_FEATURES:,}.")
    for column in training.columns:
        if isinstance(column, CategoryColumn) and (levels := len(column.labels.values)) > MAX_COEFFICIENTS:
            fault = f"{column.name!r} has {levels:,} levels, past the limit of {MAX_COEFFICIENTS:,}."
            raise LimitError(f"{fault} Group rare levels, or leave it out.", columns=[column.name])


def _positions(features: list[tuple[Input, Floats]], encoded: EncodedColumns) -> dict[str, Array]:
    found = run_all(lambda each: positions_of(*each, encoded[each[0].name], np.float32), features)
    return {source.name: each for (source, _), each in zip(features, found, strict=True)}


def _main_blocks(
    bases: list[Basis], positions: dict[str, Array], rows: int, directions: Mapping[str, int]
) -> tuple[list[Block], list[_Place]]:
    blocks, places = list[Block](), list[_Place]()
    for own in pack_blocks(bases):
        dense = DenseBlock(own, [positions[each.source.name] for each in own], rows, directions)
        places += [_Place(basis, len(blocks), span) for basis, span in zip(own, dense.spans, strict=True)]
        blocks.append(dense)
    for basis in (each for each in bases if not each.priors):
        places.append(_Place(basis, len(blocks), slice(None)))
        blocks.append(DiagonalBlock(positions[basis.source.name], np.zeros(len(basis.shares)), _FIRST_LEVEL_VARIANCE))
    return blocks, places


def _spread(place: _Place, blocks: list[Block]) -> float:
    effects, shares = blocks[place.block].coefficients[place.span], place.basis.shares
    return float(shares @ (effects - shares @ effects) ** 2)


def _chunker(
    blocks: list[Block], places: list[_Place], tables: list[Table]
) -> Callable[[EncodedColumns, Floats, Floats], list[Chunk]]:
    """A function that gives a partition's design. It goes to Spark's workers, so it holds none of the sample's rows."""
    offsets = offsets_of(np.concatenate([np.diff(each.design.offsets) for each in blocks]))
    features = [(each.basis.source, each.basis.knots) for each in places]
    names: list[str | None] = []  # of the terms before the tables, with None for an intercept
    for number, block in enumerate(blocks[: len(blocks) - len(tables)]):
        names += [None] * isinstance(block, DenseBlock) + [
            each.basis.source.name for each in places if each.block == number
        ]

    def chunks_of(encoded: EncodedColumns, response: Floats, weights: Floats) -> list[Chunk]:
        def chunk(rows: slice) -> Chunk:
            positions = _positions(features, some_rows(encoded, rows))
            slots = {name: slots_of(positions[name]) for name in {name for each in tables for name in each.columns}}
            terms = [np.zeros(rows.stop - rows.start) if name is None else positions[name] for name in names]
            design = Design(np.array([*terms, *(each.cells(slots) for each in tables)], np.float32), offsets)
            return Chunk(design, response[rows], weights[rows])

        return run_all(chunk, chunk_slices(len(response), CHUNK_ROWS))

    return chunks_of


def _centred_predictor(
    blocks: list[Block], places: list[_Place], tables: list[Table], counts: Floats, directions: Mapping[str, int]
) -> AdditivePredictor:
    """Move each term's mean into the baseline. A level or a null that training never saw then gets no effect."""
    by_block = split_by_block(blocks, counts)
    baseline = float(np.concatenate([each.coefficients for each in blocks]) @ counts / counts[0])
    shapes = []
    for place in places:
        block, own, name = blocks[place.block], by_block[place.block][place.span], place.basis.source.name
        effects = block.coefficients[place.span].copy()
        if direction := directions.get(name):  # the constraint holds only to rounding
            effects[:-1] = direction * np.maximum.accumulate(direction * effects[:-1])
        effects -= effects @ own / own.sum()
        effects[-1] *= own[-1] > 0
        shapes.append(Shape(name, place.basis.knots, effects, block.errors(place.span, own / own.sum()), own))
    first = len(blocks) - len(tables)
    centred = [
        replace(table, effects=block.coefficients - block.coefficients @ own / own.sum(), counts=own)
        for table, block, own in zip(tables, blocks[first:], by_block[first:], strict=True)
    ]
    return AdditivePredictor(baseline, shapes, centred)
