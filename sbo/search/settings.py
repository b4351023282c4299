"""The constants of the search. docs/method.md says what each part does.

Unless a comment gives another reason, a value is a heuristic that was set on the problems of `problems/catalog.py`,
other than its untuned group.
Lengths are in the unit cube, d is the number of free variables, and optimism and caution are in standard deviations.
"""

from enum import Enum, auto
from typing import NamedTuple

# Tuning a length for each variable costs their cube.
MOST_VARIABLES = 300

# ---- Reading the runs

# Two options of a choice lie this far apart along each of their two axes: in the search, and when filling gaps.
OPTION_DISTANCE, DESIGN_OPTION_DISTANCE = 0.3, 0.5
# The first FIRST_RUNS + 2d runs show the whole space, before the search clusters them. They set the outputs' scales.
FIRST_RUNS = 10
# Designs this close are twins. If their outputs differ by more than LEAST_NOISE of their scale, that is noise.
TWIN_DISTANCE, LEAST_NOISE = 4e-10, 1e-4
# Values of at least CLIFF_SIZE, a factor CLIFF_STEP above the rest, are a cliff if they are alike within CLIFF_SPREAD.
CLIFF_SIZE, CLIFF_STEP, CLIFF_SPREAD = 1e5, 1e3, 1.01
# Unlike values may be an output in large units that has touched zero, so they must be fewer, and far larger still.
ROUGH_CLIFF_SIZE, ROUGH_CLIFF_STEP, ROUGH_CLIFF_SHARE = 1e9, 1e6, 0.4
# Under noise, runs are estimated by a model of the SMOOTHED_ROWS nearest to the middle of the SMOOTHED_LEADERS best.
SMOOTHED_ROWS, SMOOTHED_LEADERS = 200, 20
# The result under noise is judged by its estimate plus this much.
RESULT_CAUTION = 1.0
# An equality is in small units if it stays below SMALL_EQUALITY, and a plane leaves little of its variance unexplained.
SMALL_EQUALITY, UNEXPLAINED_EQUALITY = 0.01, 0.25
# Past this many rows of a ranking, a sample shows the rest well enough.
LEADING_ROWS = 2000

# ---- The schedule

# The initial design is a centre and a simplex of so many dimensions, or has a run for each option, up to MOST_INITIAL.
INITIAL_DIRECTIONS, MOST_INITIAL = 3, 12
# Its root-mean-square offset from the centre, and the share of that which is random in every variable.
INITIAL_SPREAD, INITIAL_JITTER = 0.145, 0.1
LEAST_RESULTS = 3
# Progress, as `Ranking.progress` measures it, below which a basin is stalled and finished.
STALLED, FINISHED = 1e-3, 1e-7
# Every so many turns: a descent in a stalled basin and in a finished one; a survey then, and the same under noise.
STALLED_PERIOD, FINISHED_PERIOD, SURVEY_PERIOD, NOISY_SURVEY_PERIOD = 3, 12, 2, 5
# Every so many turns, another option of a choice competes with the descent.
SWITCH_PERIOD = 2
# Its optimism, over d / the number of its runs.
UNTRIED = 0.6
# Every so many turns the noise test is considered: often in the first NOISE_TEST_TURNS + 4d, and rarely after.
NOISE_TEST_PERIOD, LATE_NOISE_TEST_PERIOD, NOISE_TEST_TURNS = 4, 20, 30
# The turn within its period on which each of those falls, so that they seldom meet.
SURVEY_PHASE, DESCENT_PHASE, NOISE_TEST_PHASE = 0, 1, 2

# ---- Repeats

# Retrying stops once this many more designs have failed twice than twice the number that recovered.
VAIN_RETRIES = 2
# The share of an output's variance that must look like noise before a run is spent to find out: in a lull, and
# at once among the first runs. A fit needs NOISE_SURPLUS more runs than d to say.
SUSPECT_NOISE, PLAIN_NOISE, NOISE_SURPLUS = 3e-4, 2e-2, 5
# An all-discrete space smaller than this is never sampled twice at one design.
SMALL_SPACE = 1000

# The first DRIFT_RUNS after a resume are compared with a model of the old runs, if those number d + DRIFT_SURPLUS.
DRIFT_RUNS, DRIFT_SURPLUS = 12, 3
# They contradict it by DRIFT_DEVIATIONS times its doubt, which is at least a share of its step from the nearest runs.
DRIFT_DEVIATIONS, DRIFT_STEP_SHARE, DRIFT_NEIGHBOURS = 8, 0.25, 2
# It takes this many such runs, and one more for a front, whose steps are long.
DRIFT_WITNESSES = 2

# ---- Regions

# The trust radius over the spacing of the runs, before any miss.
GROWTH = 1.5
# Its limit for the first so many runs, the factor by which that grows with each further one, and the limit in the end.
FIRST_RADIUS, OPENING, FIRST_GROWTH, MOST_RADIUS = 0.3, INITIAL_DIRECTIONS + 2, 1.2, 0.5
# Designs within this root-mean-square distance count as one basin.
BASIN_WIDTH = 0.2
# A region's models see half as many rows again as a quadratic has terms, within these limits. Fits cost rows³.
LEAST_ROWS, MOST_ROWS, MOST_CONSTRAINT_ROWS = 25, 250, 120
NOISY_RADIUS, NOISY_ROWS = 0.15, 150
FRONT_ROWS = 100
# A survey's radius is one of SURVEY_SCALES steps from SURVEY_GROWTH trust radii, or LEAST_SURVEY_RADIUS, up to 1.
SURVEY_SCALES, SURVEY_GROWTH, LEAST_SURVEY_RADIUS = 4, 3, 0.03
# This share of the surveys take in the whole space at once.
GLOBAL_SHARE = 0.6
# A survey's models see at least SURVEY_ROWS runs, one from each of SURVEY_CELLS cells along its radius.
SURVEY_ROWS, SURVEY_CELLS = 80, 5
# Its design keeps this share of the radius from every run, or it would only polish the best one.
SURVEY_SPACING = 0.1
# A rival is one of the RIVAL_ROWS best runs that lie RIVAL_SEPARATION apart, in a basin that still makes progress.
RIVAL_ROWS, RIVAL_SEPARATION, RIVAL_PROGRESS = 200, 0.02, 10 * STALLED

# ---- Models

# With this many outputs, each constraint gets fewer dictionaries to choose from.
MANY_OUTPUTS = 8
# So many constraints, the nearest to their limits, get atoms tuned to them. The others borrow those.
# Half as many do from MANY_CONSTRAINTS on, where the borrowers take most of the time.
TUNED_CONSTRAINTS, MANY_CONSTRAINTS = 16, 64
# The model of failures sees so many runs of each kind. A design clears it by so much, and again for each of the last
# FAILURE_MEMORY runs that failed.
FAILURE_ROWS, FAILURE_CAUTION, FAILURE_MEMORY = 50, 0.4, 6
# Rows closer than this would confirm any smooth model as a law.
LAW_SEPARATION, LAW_ROWS = 0.002, 260
# Past this many inputs times outputs, only planes and power laws are sought.
SPARSE_LAW_SIZE = 1500
# A law is sought in each of these numbers of leading rows, then in all. So one that was found stays found.
LAW_MILESTONES = (6, 8, 10, 13, 16, 20, 25, 32, 40, 50, 64, 80, 100)


# ---- Models of responses

# Responses of up to SEPARATE_VALUES get a dictionary for each value, if they have at most MOST_SEPARATE_VALUES in all.
SEPARATE_VALUES, MOST_SEPARATE_VALUES = 4, 12
# A goal is modelled directly if that predicts the left-out runs this many times better than the responses do.
DIRECT_HANDICAP = 5.0
# Doubt is carried through the goals by this many pairs of draws.
DRAWS = 8
# Responses with more values than this are dear to predict, so they are drawn once and searched more briefly.
LONG_RESPONSES = 1000
# Predictions are made in blocks of this many values, which stay in the processor's cache.
BLOCK_VALUES = 250_000
# Corners are sought on KINK_LINES lines of KINK_POINTS points.
KINK_LINES, KINK_POINTS = 4, 17
# Planes touch a goal with corners: in so many rounds of so many points, until within CUT_TOLERANCE of its scale.
CUTS, LONG_CUTS, CUT_TOLERANCE, TANGENT_STEP = (6, 12), (3, 6), 1e-6, 1e-7


# ---- What a step wants


class Aim(Enum):
    GAIN = auto()  # The greatest expected gain. Optimism is the share by which the objective's deviation is raised.
    EXPLOIT = auto()  # The lowest optimistic prediction, which must beat the focus, and is polished finely.


class Stance(NamedTuple):
    aim: Aim
    optimism: float = 0.0


class Retreat(NamedTuple):
    """After runs that did no better: the trust radius's factor for each, its least share, and the stances in turn."""

    shrinkage: float
    least_share: float
    stances: tuple[Stance, ...]
    after_success: Stance


HOPEFUL, GREEDY = Stance(Aim.GAIN), Stance(Aim.EXPLOIT)
PLAIN_RETREAT = Retreat(0.85, 0.3, (HOPEFUL,), HOPEFUL)
# A miss teaches a model of the responses much, so it is less of a reason to draw back. Set on `problems/curves.py`.
RESPONSE_RETREAT = Retreat(
    0.9, 0.6, tuple(Stance(Aim.EXPLOIT, optimism) for optimism in (0, 1, 0, 2)), Stance(Aim.EXPLOIT, 0.3)
)
LEAST_SPACING = 1e-9
# A fit that takes ripples for noise promises the same gain at a run again. So designs keep apart by up to this share
# of the radius, which they reach at ROUGH_NOISE of a goal's variance.
ROUGH_SPACING, ROUGH_NOISE = 0.03, 0.01
# Tuning makes a model surer than it should be, by about this factor on real solvers. No doubt is below LEAST_DOUBT.
DOUBT, LEAST_DOUBT = 1.3, 1e-12
# Powers in the expected gain: of the objective's while nothing is feasible, and of the chance that a run succeeds.
TIE_BREAK, FAILURE_WEIGHT = 0.05, 2.0
# The cost of the squared risk of failure, and its limit. By the chance alone, a converged search tries lost causes.
RISK_COST, MOST_RISK = 30.0, 0.5
# A limit that is cleared by so many deviations is as good as kept.
SURE_CLEARANCE = 4.0
# The distance from pending designs: as a share of theirs from the focus, and along a front.
PENDING_SHARE, FRONT_PENDING_SPACING = 0.25, 1e-3
# The gain that an exploiting step must promise, in the units of progress: while the basin yields, and once it stalls.
LEAST_GAIN, LEAST_STALLED_GAIN, LEAST_VOLUME_GAIN = 2e-7, 1e-9, 1e-9

# The margin on the constraints in an exploiting step. It grows for each of the last few that missed in a row.
CAUTION, CAUTION_GROWTH, CAUTION_MEMORY = 0.3, 2.0, 3

# ---- Fronts

# The reference point lies this share of the front's range beyond its worst values.
REFERENCE_MARGIN = 0.15
# A point that gains less than this share of what it loses elsewhere does not count as an end of the front.
LEAST_TRADE_OFF = 0.005
RAYS = 512
# For a front of at least so many designs, every so many steps use a far reference point, to extend its ends.
FAR_PERIODS = ((15, 4), (5, 2), (0, 1))

# ---- Searching the models

CANDIDATES, ROUNDINGS = 240, 40
# pymoo takes about 4 ms a generation. A user's algorithm may bring any population, so it gets a number of predictions.
POPULATION, GENERATIONS, USER_PREDICTIONS = 32, 3, 600
# An inequality that all candidates clear by this share of its range is not predicted again.
SLACK_SHARE = 0.3
# A winner this many radii from the focus may have left its basin, so the focus is polished too.
STRAY_SHARE = 0.3
# One within this many is hemmed in by sharp models.
HEMMED_SHARE = 0.15
# SLSQP's iterations and tolerance: for a design that joins a front, one that exploits, and exact models.
ROUGH_POLISH, FINE_POLISH, EXACT_POLISH = (15, 1e-5), (30, 1e-8), (90, 1e-12)
# A misfit spans decades within a region, so its tolerance is that of exact models.
COMPOSITE_POLISH, LONG_POLISH, CUT_POLISH = (30, 1e-12), (12, 1e-10), (10, 1e-8)
# The same for the expected gain, whose first step is at most FIRST_CLIMB of the region.
CLIMB, FIRST_CLIMB = (30, 1e-3), 0.2
# A constraint whose doubt is below this share of its slope is met exactly.
EXACT_SHARE = 1e-3

# ---- Runs for a model

# The first Latin hypercube has so many runs for each variable, and two more, up to a limit.
MODEL_INITIAL_PER_VARIABLE, MOST_MODEL_INITIAL = 3, 20
# With fewer results, or more, runs only fill gaps. A choice costs the square of their number.
LEAST_MODELLED, MOST_MODELLED = 4, 1500
# The designs that stand for the domain, and those of them over which one output's gain is summed.
DOMAIN_DESIGNS, DOUBT_SAMPLE = 2048, 400
# The rows that atoms are tuned on, the gain in evidence at which that stops, and the rows that tell where runs fail.
DOUBT_TUNED_ROWS, DOUBT_TOLERANCE, MOST_CLASSIFIED = 300, 0.2, 500
# A share of the prior variance, below which the rest is rounding.
LEAST_VARIANCE = 1e-12
# Of more outputs, each proposal serves so many, drawn at random.
MOST_DOUBTS = 12
# An output counts for half at this share of its max_error or, without one, of its spread.
AMPLE_SHARE_OF_LIMIT, AMPLE_ERROR = 0.5, 0.003
# A gain counts by this power of the chance of a result, since doubt is greatest just where runs fail.
FAILURE_AVERSION = 3
DOUBT_BROOD, DOUBT_PARENTS, DOUBT_GENERATIONS = 30, 6, 4
DOUBT_JITTER, MUTATION, MUTATED_SHARE = 0.05, 0.3, 0.2
# An estimate of the error needs so many more results than variables, and is multiplied by this margin.
ESTIMATE_SURPLUS, ERROR_MARGIN = 12, 1.25
# This share of the results must confirm an estimate that meets its limit. A run's checks lie as far apart.
CONFIRMING_SHARE = 0.85

# ---- Coarse models. Costs are in true runs, and `Comparison.use` says what a model tells.

# The first true runs are all paired: as many as OPENING_COST pays for, within these limits.
LEAST_PAIRS, MOST_OPENING_PAIRS, OPENING_COST = 3, 8, 0.65
# A model that does not help gets this share of the later spending, for pairs that may clear it.
CHECKING_SHARE = 0.04
# Its use is measured on the latest USE_PAIRS + d pairs, and its runs are corrected by the latest MOST_PAIRS.
USE_PAIRS, MOST_PAIRS = 8, 80
# From so many pairs on, it is at least what their plain agreement shows, with the differences AGREEMENT times as large.
AGREEING_PAIRS, AGREEMENT = 5, 1.8
# It helps if the share of the variance that it removes exceeds its cost by LEAST_USE. Three pairs often agree by
# chance, so SUSPICION is taken off their log evidence, and less off that of more.
LEAST_USE, SUSPICION = 0.2, 1.2
# A round's coarse search may cost ALLOWANCE times the use: at most MOST_ALLOWANCE, and PAIR_ALLOWANCE for each pair.
ALLOWANCE, MOST_ALLOWANCE, PAIR_ALLOWANCE = 3.0, 3.0, 0.65
# In the best basin, its factor for each of the last MISS_MEMORY true runs that set no record.
MISS_ALLOWANCE, MISS_MEMORY = 0.65, 3
# The share of it that is left while no basin yields, and at most IDLE_ROUNDS over the number of true runs.
IDLE_ALLOWANCE, IDLE_ROUNDS = 0.35, 2.0
# Values of either sign whose sizes span this factor may be out by a share of their size.
WIDE_SPAN = 20
# A design for the true solver is screened if that removes LEAST_SHARE more of the doubt than it costs. A round has
# SCREENING for that, and its allowance again for designs with SURE_SHARE of their doubt in the coarse model.
SCREENING, LEAST_SHARE, SURE_SHARE = 0.5, 0.15, 0.6
# Against the allowance a run counts for LEAST_CHARGE at least, and for more with the square of their number past this.
LEAST_CHARGE, AMPLE_RUNS = 0.05, 150
# From this cost on, the true solver takes the best coarse design as it is, which saves its pair.
DEAR_PAIR = 0.25
# Corrected runs keep RESOLUTION apart, times the variance that the model leaves. A trust radius is so many times that.
RESOLUTION, RESOLVED_RADIUS = 0.1, 6
# Scales within this factor count as alike. Far from all pairs, their mean offset weighs in by LEAST_NEARNESS.
ALIKE_SCALES, LEAST_NEARNESS = 2.0, 0.1
# A corrected model must add this log evidence for each true run past CONTEST_ROWS, since it skips the contest.
CONTEST_GAIN, CONTEST_ROWS = 0.15, 12
# Its coarse model sees so many times the usual rows, one from each of COARSE_CELLS along the radius.
COARSE_ROWS, COARSE_CELLS = 2, 30
# A basin of coarse runs yields if the latest PATIENCE·d + 4 gained ADVANCE in the units of progress, and CATCHING_UP
# of their distance from the best run; or left less than LESS_VIOLATION of the violation.
PATIENCE, ADVANCE, CATCHING_UP, LESS_VIOLATION = 1.3, 0.05, 0.25, 0.7
# Two basins are parted by a ridge of this share of a goal's scale, which is sought at so many points.
RIDGE_HEIGHT, RIDGE_POINTS = 0.1, 9
# The radii of the surveys for other basins, with their distances from all runs. Every so many turns is an ordinary one.
SCOUT_SURVEYS, SCOUT_PERIOD = ((0.2, 0.08), (0.35, 0.15), (1.0, 0.3)), 4

# ---- Tolerances. Set on the tuned group of `problems/simulators/tolerances.py`. Scores are those of a normal curve.

# The models of the scatter see at least so many runs, which lie so many deviations apart, and span so many scores.
BUILT_ROWS, BUILT_SEPARATION, BUILT_REACH = 40, 0.3, 3.0
# In the unit cube: the deviation by which distances are measured, at most.
USUAL_DEVIATION = 0.02
BUILT_BLOCK = 1024
# A limit is drawn if it lies within so many scores of the asked ones, and is among so many tightest.
NEAR_SCORES, MOST_NEAR_LIMITS = 3.0, 40
# The search for a limit's worst points: its rounds and differences, and which count beside the worst.
TAIL_ROUNDS, TAIL_STEP, TAIL_SEPARATION, LEAST_TAIL_RISE = 3, 0.1, 1.0, 0.5
# Draws for a back-off and for a stated yield. No worst point gets less than one in MOST_TAIL_SHARES of them.
SEARCH_DRAWS, YIELD_DRAWS, MOST_TAIL_SHARES = 1024, 8192, 16
# The share of the allowed failures that a design may be estimated to have. The rest covers the error of the draws.
SPENT_RISK = 0.95
# The models' doubt that a back-off includes, and the factor by which steps aim further in.
BUILT_CAUTION, STEP_BACKOFF = 1.0, 1.02
# A back-off changes by at most this power of e away from its anchor. Its growth with the score has a least size.
MOST_GROWTH, LEAST_TAIL_SLOPE = 0.7, 0.05
# Failure as a limit: the share of its doubt that counts; for each score lacking, its violation and a step's hazard.
HAZARD_DOUBT, HAZARD_VIOLATION, HAZARD_STEEPNESS = 0.5, 0.05, 15.0
# Every so many turns a copy as built may be run. The period is longer while the search gains more than
# SCATTER_PROGRESS, and while the nominal one leads.
SCATTER_PERIOD, GAINING_SCATTER_PERIOD, LEADING_SCATTER_PERIOD, SCATTER_PHASE, SCATTER_PROGRESS = 3, 6, 12, 2, 0.03
# None is run once the doubt is below this share of the back-off.
AMPLE_DOUBT = 0.05
# The draws of each limit that are tried for such a run, the worth of its worst point, and a parameter's first scores.
PROBES, WORST_POINT_WEIGHT, FIRST_SCORES = 8, 1.5, (1.0, 2.5)
# The nominal search takes the other turns while it gains more than LEADING_PROGRESS, and one of them while it did so
# over the last LEADING_WINDOW of the runs. A gain below LEADING_SHARE of what the reliability costs does not count.
LEADING_PROGRESS, LEADING_WINDOW, LEADING_SHARE, NOMINAL_PHASE = 0.02, 0.2, 0.03, 0
# A step near its optimum competes every so many turns after that, if that lies this share of a trust radius away.
# Its radius reaches the reliable design up to FOLLOW_RADIUS, and its models see one run of each of so many cells.
FOLLOW_PERIOD, FOLLOW_SHARE, FOLLOW_RADIUS, FOLLOW_CELLS = 4, 0.5, 0.15, 15
# While no run keeps the reliability, so many of those far from all anchors become one.
FAR_ANCHORS = 2
# A yield's interval moves all limits by so many of the models' deviations at once.
YIELD_DOUBT = 1.96 * DOUBT
# Under that doubt a result may lack so many scores, or thrice the failures. So many leaders may be passed over.
UNCONFIRMED_SCORES, CONFIRMING_ROUNDS = 0.6, 8

# ---- Gradients

# A run with its slopes shows the way, so steps are greedy, and a miss means that the region was too large.
SLOPED_RETREAT = Retreat(0.55, 0.1, (GREEDY,), GREEDY)
# Mending a violation is taken to cost so many times what the gradients say, and a factor more for each run after
# the first few that bring no better result.
MERIT, MERIT_GROWTH, MERIT_PATIENCE = 1.5, 1.5, 3
# The radius round a lone run; the least number of neighbours that set it later, and of runs that show progress.
SLOPED_RADIUS, LEAST_NEIGHBOURS, LEAST_WINDOW = 0.15, 2, 3
# A goal's model sees the slopes of the runs nearest to the focus: up to MOST_SLOPES, but of LEAST_SLOPED_ROWS at least.
MOST_SLOPES, LEAST_SLOPED_ROWS = 160, 5
# Beside them, the values of far runs add little.
MOST_SLOPED_ROWS = 80
# Slopes are checked against the values whenever the runs have grown by this factor, on the latest CHECKED_ROWS at most.
CHECK_GROWTH, CHECKED_ROWS = 1.25, 30
# A smaller gain than this is not worth a run, but once in FINISHED_PERIOD turns.
LEAST_SLOPED_GAIN = 5e-5
