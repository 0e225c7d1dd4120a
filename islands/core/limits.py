"""The limits on a job. docs/limits.md lists them for users."""

VARIABLES = 10_000
GENES = 1_000_000
FULL_COVARIANCE_GENES = 2_000  # `cmaes` with `diagonal = false`
WHOLE_NUMBER = 2**53  # genes are float64
ISLANDS = 4_096
ISLAND_SIZE = 1_000_000
RUNS = 1_000
INITIAL_SOLUTIONS = 100_000
JOB_MEMORY_BYTES = 4 * 2**30
REQUEST_BYTES = 64 * 2**20
UPLOAD_BYTES = 2 * 2**30
UNFINISHED_JOBS = 10_000
PAGE_ROWS = 10_000
CHEAP_CALLS_KEPT = 100_000
CHEAP_CALL_BYTES_KEPT = 128 * 2**20
FILES = 10_000
JOB_DEPTH = 64  # of tables and lists within each other
EVALUATOR_OUTPUT_BYTES = 16 * 2**20  # one candidate's outputs
EVALUATOR_BATCH_BYTES = 256 * 2**20  # a batch's; a larger one is called singly
EVALUATOR_OUTPUT_NESTING = 32
TEMPLATE_BYTES = 64 * 2**20  # all of a command's templates
TREE_DEPTH = 64
TREE_NODES = 10_000
TREE_ARITY = 16
TREE_CONSTANT = 1e12
TREE_TEXT_PER_NODE = 128  # characters
PROGRAM_SYMBOLS = 10_000  # a tree's inputs or functions; a machine's inputs or outputs

OBJECTIVES = 32
FORMULA_LENGTH = 100_000  # characters in one formula
FORMULAS_LENGTH = 300_000  # and in all of a job's
FORMULA_NESTING = 100
FORMULA_TERMS = 2_000  # in one chain such as a + b + c
FORMULA_AXES = 8
FORMULA_ARRAY = 2**22  # elements in one table or intermediate array
FORMULA_WORK = 2**26  # elements of all the arrays that one evaluation makes
FORMULA_STEPS = 100_000
MATRIX_CITIES = 5_000  # of a tour file that lists its distances, or fixes edges
ASYMMETRIC_CITIES = 2_500
TOUR_NUMBER = 1e15  # the size of a coordinate or a distance
REGRESSION_FORMULA_SIZE = 200  # numbers, names, operators and functions
REGRESSION_VALUE = 1e100  # sums of squares must not overflow
