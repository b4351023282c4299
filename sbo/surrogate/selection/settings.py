"""The constants of the selector. All are heuristic.

The quick policy's were set on the optimization problems of `problems/catalog.py`, and the thorough policy's on the
responses of `problems/responses.py`. Where the two differ, the quick one has some 20 ms for an output.
"""

# ---- Exact laws, under either policy

# A law matches every row within this share of the output's deviation, and left-out rows within so many times that.
LAW_TOLERANCE, LEFT_OUT_SLACK = 1e-8, 100
# The first rows set the deviation, since later ones cluster at an optimum.
SCALE_ROWS = 10

# ---- The quick policy

# Sparse Bayesian learning costs n³ a step, and finds little that this many rows have not shown.
QUICK_SPARSE_ROWS = 100
# Newton steps, and the gain in log evidence at which they stop. A constraint needs less than an objective.
OBJECTIVE_TUNING, CONSTRAINT_TUNING, ROTATED_STEPS, QUICK_RIDGE_STEPS = (15, 0.2), (11, 0.5), 20, 25
# Over less than this half-range of its logarithm, an input's logarithm is a straight line.
LEAST_LOG_RADIUS = 0.05
# The width of the one logarithm among `skew_warps` that is tried.
SKEW = 2.0
# The most inputs whose axes are turned. With slopes: the steps that turn them, and those of tuning in more inputs.
QUICK_ROTATED_INPUTS, SLOPED_ROTATED_STEPS, WIDE_SLOPED_STEPS = 20, 15, 6
# With slopes, the smoother atoms predict the next run better than their evidence says, by about this much.
SMOOTH_CREDIT = 5.0
# Tangent planes must predict so many times better than a smooth model to take its place.
FACET_HANDICAP = 2.0
# Leave-one-out errors flatter tuned atoms, so ridge atoms must beat the others' by this factor.
LEFT_OUT_RIDGE_HANDICAP = 2.0
# The most directions that radial atoms take from ridge atoms, and the steps in which they tune them. Among many
# outputs, no more are tried after some that fall short by so much log evidence.
MOST_RANK, RANK_STEPS, HOPELESS_RANK = 3, 60, 40.0
# A constraint whose rows all clear it by this share of their range needs no more than a plane.
SLACK_SHARE = 0.5

# ---- The thorough policy

# The rows on which views are compared, and the gain in log evidence at which those fits stop.
VIEW_ROWS, VIEW_TOLERANCE = 150, 0.3
# Up to FEW_ROWS, every dictionary is tuned on all rows. A longer table screens them on some, tunes the best on more,
# centres atoms on more still, and tries layers of ridge atoms in place of a single one.
FEW_ROWS, SCREENING_ROWS, TUNING_ROWS, MOST_CENTRES = 400, 300, 800, 3500
# Tuning costs rows³, so it takes at most this share of them, and the time of a fit grows evenly.
TUNING_SHARE = 0.55
# The rows that every candidate predicts without having seen them.
SCORED_ROWS = 2000
# Up to this many rows, times the effort, the second view is tried with every dictionary.
BOTH_VIEWS_ROWS = 120
# Waves take this many rows to tell from noise.
WAVE_ROWS = 150
# An envelope takes this many rows for each input.
ENVELOPE_ROWS = 5
THOROUGH_ROTATED_INPUTS, MOST_RIDGE_INPUTS = 16, 100
THOROUGH_FACTOR_NUMBERS = 4e6
# Each prediction of factor atoms costs inputs × centres exponentials.
MOST_FACTOR_COST = 30_000
# A law has this many more rows than terms, and no term that rests on one row, whose deviation would stand out so.
LAW_SPARE_ROWS, LAW_DEVIATION_RATIO = 3, 1e3
# It predicts each group of rows from the others, within this share of the deviation.
LAW_GROUP_ERROR = 1e-5

# A row stays out if the final model misses it by so many times its deviation there, and its usual error.
STILL_WRONG = 5.0

FOLDS, FINALISTS = 4, 5
# From this many rows on, tuning hardly flatters centred atoms.
FLATTERED_ROWS = 200
# A table has few designs if its groups are fewer than that, and than this share of its rows.
DISTINCT_SHARE = 0.7
# So has any table of fewer rows than this.
SCANT_ROWS = 40
# The error, over the deviation of the output, from which a fit counts as rough.
ROUGH_ERROR = 0.3
# Ridge atoms vary so much from fit to fit that a narrow win in cross-validation is mostly luck.
FOLD_RIDGE_HANDICAP = 1.2

MOST_MEMBERS, LEAST_WEIGHT = 5, 0.03
# Members are treated as a little less alike than they measure, which spreads the weight when the rows cannot tell.
INDEPENDENCE = 0.8
COVERAGE = 0.95
# In a calibration, the normal law's quantile counts up to so many times the sample's, and a group as so much of a
# degree of freedom.
BODY_SHARE, FREEDOM = 1.5, 0.6

# A family is given up when its first, cheap fit has this many times the error of the other.
HOPELESS = 3.0
# The same for a pilot of layers, by the number of rows.
LAYER_HOPES = (FEW_ROWS, SCORED_ROWS, MOST_CENTRES), (0.9, 1.3, HOPELESS)
# Layers trained in small batches do not get below this share of the deviation.
FINER_THAN_LAYERS = 3e-4
SHRINKAGES, LAYER_FOLDS, LAYER_POSTERIOR_ROWS = (0.3, 1.0, 3.0), 5, 5000
# After its fold is scored, a network takes this share of its steps again on every row.
LAST_STEPS_SHARE = 0.25

# ---- Tables with gradients, set on the tuned simulators by `benchmarks/models/gradients.py`

# The slopes on which views are compared, and those on which dictionaries are tuned, times the root of the effort.
VIEW_SLOPES, TUNED_SLOPES = 120, 280
# The rows that go with them, the most steps of tuning, and the gain in log evidence at which it stops.
SLOPED_ROWS, SLOPED_STEPS, SLOPED_TOLERANCE = 150, 15, 1.0
# From this many slopes on, tuning hardly flatters the values that are left out.
FLATTERED_SLOPES = 100
# Slopes are checked on so many rows. So many of their slopes count, or those of LEAST_CHECKED_ROWS, up to a limit.
CHECKED_ROWS, CHECKED_SLOPES, LEAST_CHECKED_ROWS, MOST_CHECKED_SLOPES = 60, 160, 8, 500
# Another row is checked if its slopes are missed by this many times the median miss, and this share of their size.
ODD_MISS, ODD_SHARE = 3.0, 0.8
# A row's slopes are absurd at this many times the size of most others, and of the output's range over the inputs'.
ABSURD_SLOPE = 15.0
# The values alone get every dictionary, if slopes do not cut their error to this share.
WORTHWHILE_SLOPES = 0.7
# At most this share of the checked rows can be at fault. Slopes stand, if their dictionaries win so much weight.
MOST_ODD, VINDICATED = 0.25, 0.5
# Slopes count as noisy if the model misses them by this many times its error in the values.
NOISE_OVER_ERROR = 2.0
# With fewer rows than this, slopes or a coarse model would carry a warp far beyond what the rows can vouch for.
LEAST_WARPED = 5
# One dictionary is solved on this many values and slopes, and more of them on fewer.
SOLVED_SIZE = 2500
# Layers are trained if their pilot has less than this many times the error of centred atoms.
SLOPED_LAYER_HOPE = 1.5

# ---- Tables with coarse rows, set on the tuned simulators by `benchmarks/models/fidelities.py`

# So many members of a coarse level's model are corrected. Fewer true designs than LEAST_ALONE get no model alone.
CORRECTED_MEMBERS, LEAST_ALONE = 3, 3
# From this many true designs on, the corrections of the folds are averaged.
LEAST_FOLDED = 8
# A coarse run is of the same design as a true one if it is within this share of its distance from other designs.
TWIN_DISTANCE = 0.3
# A shortfall in evidence counts against an error by at most a factor 1 + EVIDENT_ROWS / rows.
EVIDENT_ROWS = 30

# ---- Curves and fields, set on the resonance and the transient of `benchmarks/models/curves.py`

# A curve has at least so many columns. Up to MOST_UNRELATED, half of them must also differ from the next by no more
# than this share of their deviation.
CURVE_COLUMNS, MOST_UNRELATED, NEIGHBOUR_DIFFERENCE = 32, 200, 0.4
# Names with two numbers make several curves if the first takes no more values than this.
MOST_NUMBERED_CURVES = 8
# The columns on which logarithms are tried.
VIEW_COLUMNS = 500
# A logarithm is followed at most this far beyond the largest value, and then goes on as a straight line.
LONGEST_REACH = 3.0
# A column that varies by this share of its size shows mostly rounding, as does one this far below the rest.
LEAST_VARIATION, ROUNDING = 1e-6, 1e-11
# A column is scaled by at least this share of the largest deviation, among neighbours with no such jump between them.
LEAST_SCALE, UNIT_JUMP = 0.3, 100
# So many modes, times the root of the effort, are fitted as outputs are. Each band then multiplies their number.
LEADING_MODES, BAND_GROWTH, MOST_MODES = 6, 2, 160
# A band keeps the square of its centres in numbers. The noise bounds its weights, so that exports round alike.
BAND_CENTRES, BAND_NOISE = 1000, 1e-9
# Modes end where the rest hold this share of the squared error so far, or a band misses this share of its variance.
NEGLIGIBLE_MODES, UNPREDICTABLE = 0.02, 0.95
