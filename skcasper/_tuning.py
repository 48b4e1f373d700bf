"""The default's tuned numbers: what each does, and its evidence.

All were set on the tables whose role is "tune". *Ablated* means that the manual's
benchmarks give the error without the mechanism, and *tested* that a test fails without
it. A *budget* bounds time or memory, and is no optimum.
"""

# ---- Switches on size. Each is tested on both sides, in tests/test_growth.py.

# Up to this many rows a branch has four networks, and above it two, as more gain little.
FOUR_NETWORK_ROWS = 8000
# Budget: the most numbers that are decorrelated, and filled in from one another.
MAX_CORRELATED = 300
# Budget: with more mostly-zero inputs than this, the design matrix is sparse.
MAX_MOSTLY_ZERO = 500
# A column with more values than this gets a target encoding and vectors.
FEW_LEVELS = 10
# Budget: above this, in inputs * outputs ** 1.5, Adam replaces Levenberg-Marquardt.
MAX_MARQUARDT_LINEAR = 1200

# ---- Numbers

# Numbers are clipped this many training ranges beyond the training range. Tested.
MARGIN = 2.0
# The most and fewest bins of a column, the fewest rows in one, and its rise. Ablated.
N_BINS, MIN_BINS, ROWS_PER_BIN, BIN_HEIGHT = 32, 3, 12, 0.45
# Budget: the bins of all columns, and those times the rows.
MAX_BINS, MAX_BIN_VALUES = 400, 2**27
# Budget: the clipped tails that get a linear input back, so that a line stays exact.
MAX_TAILS = 16
# Added to each variance before whitening, which bounds how far it stretches.
WHITENING_FLOOR = 0.01
# A gap is filled from up to so many columns, of at least this correlation. Tested.
MAX_PROXIES, MIN_PROXY_CORRELATION = 3, 0.6
# A column is mostly zero below this share of other values.
MIN_DENSITY = 0.1
# A sparse column of this many values is scaled by a half, so that commoner ones lead.
SPARSE_PRIOR_ROWS = 10
# The step from zero to any count. It took generated tables of counts from 1.7 and 1.3
# of CatBoost's error to 1.4 and 1.1, and cost nearly binary real ones 1 to 2%.
SPARSE_BIN_HEIGHT = 2.0
# A cycle of the calendar is used once it has come round this often. Tested.
MIN_ROUNDS = 1.5

# ---- Categories

# The commonest levels that get an indicator: in the published variants, and beside vectors.
MAX_INDICATORS, N_INDICATORS = 32, 10
# The fewest rows of a level that has an indicator of its own.
MIN_LEVEL_ROWS = 3
# With this many levels of one row, unseen levels are expected, and count as rare. Tested.
OPEN_SINGLES = 20
# A row's target encoding comes from the other parts of this many. 2 and 3 were no better.
N_PARTS = 5
# Budget: the outputs whose means are encoded, and the numbers that are read as codes.
MAX_ENCODED_OUTPUTS, MAX_CODED_NUMBERS = 8, 8
# A number is a code if rows of one value share their residuals, from a ridge regression of
# this strength, by this many standard errors. Without codes, adult's error is 1.15.
CODE_RIDGE, CODE_EVIDENCE = 10.0, 5.0
# One training row in this many lacks the target encoding of values that will not recur.
# Without that, the forecast of rossmann_sales has three times the error. Tested.
HIDDEN_CODES = 3
# A level's vector has this many numbers. 4 were no better. Ablated.
VECTOR_WIDTH = 8
# The fewest rows of a level with a vector, and the rows at which it counts by half.
MIN_VECTOR_ROWS, VECTOR_ROWS = 3, 30
# The share of levels that training hides, as unseen ones will be.
LEVEL_DROPOUT = 0.15
# The vectors' step, and the rows per batch below which it stops growing for rare levels.
VECTOR_STEP, VECTOR_PRIOR = 0.05, 0.1
# Their decay: the least, and the factor on the weights' decay that is added to it.
VECTOR_DECAY, VECTOR_NOISE_DECAY = 0.03, 0.1

# ---- Text in the published variants. The default's numbers are in _encoding/text.py.

# The commonest n-grams that are kept, their main directions, and the spread of those.
MAX_GRAMS, TEXT_WIDTH, TEXT_SPREAD = 1500, 24, 0.5

# ---- Folds

# The fewest folds, unless n_networks is given, so that each network learns most rows.
MIN_FOLDS = 4
# A long table has the root of its rows, over this, as its number of folds.
FOLD_FACTOR = 30

# ---- Growth

# The bounds on the first block's neurons. Each later one doubles the network.
FIRST_WIDTHS = 8, 128
# Budget: the first block's weights, per stored input value and in all.
WEIGHTS_PER_VALUE, MAX_FIRST_WEIGHTS = 8, 400_000
# Each stage may train this many times as long as the one before.
STRETCH = 2.0
# A stage must lower the validation loss by this share to be kept.
MIN_GAIN = 0.002
# A second block must promise this gain, and each later one this many times more: on
# rossmann_sales a third gave 1.6% for four times the time. Tested.
MIN_PROMISE, PROMISE_RISE = 0.1, 2.5
# A promise counts by half at this share of a constant model's loss. On exact rows, a third
# block took five times as long to go from 9e-6 of it to 7e-6.
NEGLIGIBLE = 1e-4
# A branch ends when it cannot come within this factor of the model's loss. Tested.
MAX_LAG = 1.1
# A branch with less of the blend than this is dropped, to save prediction time.
MIN_SHARE = 0.08
# Growth is on a plateau above this share of a constant model's loss, unless the gain has
# this many standard errors. Tested on two spirals and parity.
PLATEAU, WEAK_EVIDENCE = 0.8, 3.5
# Nor is it on one below this training loss: the rows are then known by heart. Tested.
BY_HEART = 0.15
# A stage on a plateau has this many updates, but at most this many times its epochs.
PLATEAU_UPDATES, PLATEAU_LENGTH = 1500, 3
# Up to this many inputs that are not numbers cost a table none of its `numeric_share`.
FEW_INPUTS = 16
# The refit's epochs, per epoch of the stage and share of the rows that is new. Ablated.
REFIT_LENGTH = 2.0
# Networks that overfitted above this share of a constant model's loss are not refitted.
NOISY = 0.3

# ---- Adam

# The first block trains this many epochs on up to this many rows, and on more rows fewer,
# by their root. Longer training gained nothing on short tables.
EPOCHS, TUNED_ROWS = 42, 3000
# An epoch counts as at least this many rows, and this part of a long table.
MIN_EPOCH_ROWS, MIN_EPOCH_PART = 800, 10
# The bounds on a first block's training: its updates, and its epochs.
MIN_UPDATES, MAX_EPOCHS = 150, 130
# The linear stage is this many times shorter.
LINEAR_SPEEDUP = 10
# A batch has this many times the root of the rows, within bounds. Smaller gained nothing.
BATCH_FACTOR, BATCH_BOUNDS = 2.5, (96, 1000)
# Budget: the rows between two validations, and in a tile, which a thread can take.
PASS_ROWS, MAX_TILE_ROWS = 25_000, 512
# The step sizes of the linear stage and of later ones.
LINEAR_STEP, STEP = 0.04, 0.01
# The factor on steps and first weights between neurons, and the spread of first biases.
INNER, START_BIAS = 0.45, 0.5
# The last part of a stage, over which steps fall, and the part that weights are averaged
# over. Other values gained nothing on long tables.
FALL, AVERAGED = 0.6, 0.07
# A network ends after this part of a stage without a gain. Ablated, as "best epoch".
PATIENCE = 0.17
# Epochs tie if they differ by the loss of this many rows, and the later one is kept.
TIE_ROWS = 2
# Below this share of a constant model's loss, the newest epoch is the best.
CLEAN = 0.1
# Weight decay: the least, the factor on the squared noise, and the most. Ablated.
MIN_DECAY, NOISE_DECAY, MAX_DECAY = 0.05, 5.0, 2.0
# Beyond this many rows, decay and the smooth branch's epochs fall by these powers.
REGULARISED_ROWS, DECAY_POWER, SMOOTH_POWER = 12_000, 0.75, 0.5
# The share of a class target that is replaced by the classes' frequencies. Ablated.
LABEL_SMOOTHING = 0.03
# The step of the learnt scales, and their floor. Ablated.
SCALE_STEP, MIN_SCALE = 0.1, 0.03
# They start at this power of each column's use so far, within these bounds.
SCALE_POWER, SCALE_BOUNDS = 0.25, (0.2, 3.0)
# The lasso on them per input and row, its bound, and what it adds to their step. Ablated.
LASSO, MAX_LASSO, LASSO_STEP = 0.5, 0.055, 2

# ---- The preconditioner, which starts with the second block. In the first it gained
# nothing on short tables, for 1.8 times the time.

# The updates between two measurements of the moments, and the share of them that is kept.
REFRESH_EVERY, MOMENT_MEMORY = 50, 0.7
# Added to the diagonal of the moments, whose mean is 1.
DAMPING = 0.03
# The step on whitened sources, and the least weight decay beside it.
WHITE_STEP, WHITE_DECAY = 0.006, 0.1
# Budget: the inputs that are whitened. Whitening the bins too gained nothing.
MAX_WHITENED = 512

# ---- Levenberg-Marquardt. Ablated, as "smooth branch".

# The neurons of each block, and the iterations of a stage.
SMOOTH_WIDTHS, MARQUARDT_ITERATIONS = (4, 4, 4, 8), 30
# A stage stalls after this many iterations that each gain less than this share.
MARQUARDT_PATIENCE, MARQUARDT_TOLERANCE = 3, 0.003
# The ridge at the start, and the iterations between two estimates of it.
FIRST_RIDGE, EVIDENCE_EVERY = 0.1, 3
# Budget: an iteration's multiplications, but the weights that any table may have.
MARQUARDT_COST, MIN_MARQUARDT_WEIGHTS = 7e8, 400
# Budget: further weights per input and in all, and a new block's weights from inputs.
WEIGHTS_PER_INPUT, MAX_INPUT_WEIGHTS, MAX_NEW_WEIGHTS = 4, 150, 128

# ---- Several outputs. Tested, and see benchmarks/outputs.py.

# No output counts as less noisy than this share of their mean.
MIN_OUTPUT_NOISE = 1e-4
# Adam weighs each by this power of its precision, averaged over this many updates.
OUTPUT_POWER, OUTPUT_SPAN = 0.5, 20

# ---- Updates

# Standard errors by which rows must favour a model over a previous one or a trunk, beyond
# what fitting the shares gains by chance. A composite's error over its better control was
# 0.855 at 0.5, 0.87 at 1.5 and 0.91 at 2. Below 1, a single outlier is evidence. Tested.
MIN_EVIDENCE = 1.5
# On this many rows a gain by chance can cost next to nothing, and any gain will do.
ENOUGH_ROWS = 5000
# Resumed networks step by the root of new rows over old, but at least by this share.
MIN_PACE = 0.1
# Their epochs, between the fits of a stream that grow new networks.
STREAM_EPOCHS = 2
