"""Descriptions of arguments. Each becomes an option of a command and a key of a report section.

This module is imported by `liftkit --help`, so it imports no library.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto


class Takes(Enum):
    """What kind of value an argument takes."""

    COLUMN = auto()
    COLUMNS = auto()  # one column or several
    OPTIONAL_COLUMN = auto()  # a column, "auto" to find it by name, or "none"
    NUMBER_OR_COLUMN = auto()
    FEATURES = auto()  # columns, or formulas such as spline(age)
    NUMBER = auto()
    WHOLE_NUMBER = auto()
    NUMBER_OR_CV = auto()
    COST_BY_ARM = auto()  # a number, or one for each arm
    DIRECTIONS = auto()  # "up" or "down" for each of some columns
    BINS = auto()  # a count, or a list of depths
    FLAG = auto()
    CHOICE = auto()
    TEXT = auto()
    NAMES = auto()  # several words, such as measures
    SQL = auto()  # an expression or a query
    LABEL = auto()  # a value in a column, such as a class or an arm
    LABELS = auto()
    ITEMS = auto()  # products, whose names may hold commas
    DATE = auto()
    DATES = auto()
    DURATION = auto()
    DURATIONS = auto()
    TABLE = auto()  # another table: a file, or in a report a source
    MORE_ROWS = auto()  # a table like the main one, and read with the same options
    TABLES_OR_COLUMNS = auto()
    MODEL = auto()  # a saved model, or in a report a section that fitted one


@dataclass(frozen=True)
class Parameter:
    name: str
    takes: Takes
    help: str
    required: bool = False
    choices: tuple[str, ...] = ()
    default: object = None  # for an argument that the function itself requires
    argument: str = ""  # the function's own name for it, where another parameter has that name
    flag: str = ""  # its option on the command line, if that is not its name
    key: str = ""  # its key in a spec, if that is not its name

    @property
    def as_required(self) -> "Parameter":
        return replace(self, required=True)


def choice(name: str, help: str, choices: str) -> Parameter:
    return Parameter(name, Takes.CHOICE, help, choices=tuple(choices.split()))


# These mean the same wherever they appear.
OUTCOME = Parameter("outcome", Takes.COLUMN, "The yes/no column.", required=True)
POSITIVE = Parameter("positive", Takes.LABEL, "The event class, unless it is 1, true, yes or y.")
BY = Parameter("by", Takes.COLUMNS, "Give each group of these its own result.")
WEIGHT = Parameter("weight", Takes.COLUMN, "How many rows each row stands for.")
BASE_RATE = Parameter("base_rate", Takes.NUMBER, "The population's true event rate, if events were oversampled.")
LEVEL = Parameter("level", Takes.NUMBER, "Coverage of the intervals. Default: 0.95.")
SEED = Parameter("seed", Takes.WHOLE_NUMBER, "Another seed gives other random folds. Default: 0.")
CATEGORICAL = Parameter("categorical", Takes.COLUMNS, "Numbers that are really codes.")
