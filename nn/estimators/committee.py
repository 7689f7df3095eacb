"""One target's fit: a Gaussian process and tanh networks, under one model of the noise.

The process comes first, and shows how fine the curve is, which inputs matter and which rows are
outliers. The networks can bend sharply where it cannot. Their shares in the prediction, and the
noise, follow from what each would miss a row by if it had not seen it. Then all are fitted again.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from nn.data import Array
from nn.estimators import noise, starts
from nn.estimators.base import in_chunks, new_network
from nn.estimators.noise import NoiseCurve
from nn.estimators.posterior import Member, Trainer, work_of_step
from nn.estimators.process import FEW_ROWS, ProcessFit, ScaleSearch
from nn.estimators.rows import TINY, Misses, Rows
from nn.layers.linear import Sequential

# Work is counted in multiplications, not seconds, so that every machine gives the same fit.
_WORK = 1e11
_FEWEST_NETWORKS, _MOST_NETWORKS = 3, 10
_STEPS = 84
_GENTLE = 0.4  # random first units start almost linear, and so bend only where the data do
_SEARCH_STEPS = 24
_INTERPOLATING = 0.9  # effective parameters for each measurement
_MOST_BUMPS = 1000  # for a pattern that the usual number leaves in the errors
_SCARCE = 0.6  # parameters for each measurement, beyond which the whole fit is cross-validated
_FOLDS = 6
_TURNS = (4 / 7, 3 / 7)  # the share of its steps that a network takes in each turn


def usual_width(inputs: int) -> int:
    """The units in each of two hidden layers."""
    return int(np.clip(600 // inputs, 4, 12))


class _Trial(NamedTuple):
    """A kind of network, with its first member and the error that this promises on new rows."""

    sizes: tuple[int, ...]
    is_picked: bool
    trainer: Trainer
    member: Member
    error: float


class Committee:
    """`share` is that of the `process` in the prediction, and the `members` have the rest."""

    noise: NoiseCurve

    def __init__(
        self,
        targets: int,
        hidden: tuple[int, ...] | None,
        max_steps: int | None,
        rows: Rows,
        random: np.random.Generator,
    ) -> None:
        """Fit the process and find the outliers. Given `hidden` layers, it gets no share."""
        self._hidden, self._random = hidden, random
        self._steps = max_steps or _STEPS
        self._work, self.share = _WORK / targets, 1.0
        self.members: list[Member] = []
        self.rows = rows._replace(trust=noise.first_trust(rows))
        # Bumps can cover a line or a plane finely. In more dimensions the networks do that better.
        bumps = int((400 if rows.x.shape[1] <= 2 else 200) * max(targets ** (-1 / 3), 0.3))
        steps = min(self._steps, _SEARCH_STEPS)
        self._survey(ScaleSearch(rows, 5 * bumps, bumps, steps, random))
        # Held in reserve, and used at most once.
        self._finer = [ScaleSearch(rows, 2 * _MOST_BUMPS, _MOST_BUMPS, steps // 4, random)]

    def _survey(self, search: ScaleSearch) -> None:
        """Fit the process from scratch."""
        self._search = search
        for _ in range(4):  # a gross outlier hides the curve, and lesser outliers
            before = self.rows.trust > 0.5
            self._take(search.from_scratch(self.rows))
            self._assess(self.process_misses, self.process.effective_parameters, False)
            if np.sum(before & (self.rows.trust < 0.5)) <= 0.2 * np.sum(~before):
                break
        self._refit_process()

    def _take(self, process: ProcessFit) -> None:
        """Its misses are raised for the scales, which were tuned on the rows left out too."""
        errors, inflation = process.misses()
        optimism = len(process.scales) / self.rows.measurements
        self.process = process
        self.process_misses = Misses(errors * math.sqrt(1 + optimism), inflation)

    def train(self, count: int | None) -> None:
        """Train `count` networks by Levenberg-Marquardt, or as many as the work allows."""
        trials = [self._trial(sizes, is_picked) for sizes, is_picked in self._candidates()]
        sizes, is_picked, trainer, first, _ = best = min(trials, key=lambda trial: trial.error)
        is_scarce = self._is_scarce()
        held_out = np.zeros(len(self.rows.y)) if is_scarce else self._held_out_errors(best)
        steps, self.members = self._steps, [first]
        if count is None:
            affordable = self._work / work_of_step(len(self.rows.x), sizes) / steps
            # Picked units are much alike from one network to the next, so few are as good as many.
            most = _FEWEST_NETWORKS + 1 if is_picked or is_scarce else _MOST_NETWORKS
            count = int(np.clip(affordable, _FEWEST_NETWORKS, most))
        self.members += [
            self._member(sizes, is_picked, self.rows, self.process) for _ in range(count - 1)
        ]
        for turn, portion in enumerate(_TURNS):
            if turn:
                self._refit_process()
            for member in self.members[0 if turn else 1 :]:
                left = min(math.ceil(steps * portion), steps - member.steps)
                trainer.train(member, self.rows, left, self.process.level)
            # Far worse than the others is a poor local minimum.
            worst = 4 * np.median([member.misfit for member in self.members])
            self.members = [member for member in self.members if member.misfit <= worst]
            misses = [self._misses(member) for member in self.members]
            optimism = float(np.median([self._optimism(member) for member in self.members]))
            weights = self.rows.precision * (held_out != 0)
            promised = weights @ np.mean([own.errors for own in misses], axis=0) ** 2
            self._settle(misses, max(optimism, weights @ held_out**2 / (promised + 1e-100) - 1))
        if is_scarce:
            self._cross_validate(best)

    def adopt(self, trained: Sequence[tuple[Sequential, int, Array]], target: int) -> None:
        """Take networks that Adam has trained, each with its epochs and its held-out rows."""
        optimisms = []
        for network, epochs, held in trained:
            self.members.append(member := Member.of_last_layer(network, target))
            member.steps = epochs
            member.weigh_evidence(self.rows, self.process.level)
            squares = self.rows.precision * member.residuals**2 + 1e-300
            optimisms.append(max(squares[held].mean() / squares.mean() - 1, 0.0))
        misses = [Misses(m.residuals, np.ones(len(m.residuals))) for m in self.members]
        self._settle(misses, float(np.mean(optimisms)))
        self._refit_process()
        for member, optimism in zip(self.members, optimisms, strict=True):
            member.weigh_evidence(self.rows, member.level * (1 + optimism))
            member.level *= 1 + optimism
        if self._hidden is None and self._is_scarce():
            self._cross_validate(None)

    @property
    def effective_parameters(self) -> float:
        of_networks = float(np.mean([member.effective_parameters for member in self.members]))
        return self.share * self.process.effective_parameters + (1 - self.share) * of_networks

    def noise_of_rows(self) -> Array:
        """The standard deviation of the noise in each row."""
        rows = self.rows
        return np.asarray(self.noise.std(rows.x, rows.y) * (rows.sigma if rows.known else 1.0))

    def noise_of_new_rows(self) -> NoiseCurve:
        """A known sigma is carried over to them, and raised if it has clearly proved too small."""
        rows = self.rows
        if not rows.known:
            return self.noise
        level, doubt = math.exp(self.noise.offset), math.sqrt(2 / rows.measurements)
        given, unknown = Misses(rows.sigma, np.ones(len(rows.y))), rows._replace(known=False)
        prediction = in_chunks(self.process.posterior.mean, rows.x)
        curve, _ = noise.assess(unknown, given, prediction, self._scales, 1.0, is_exact=True)
        return curve.widened(level if level > 1 + 3 * doubt else 1.0)

    def _candidates(self) -> list[tuple[tuple[int, ...], bool]]:
        """Layer sizes, and whether the first layer is picked or random."""
        rows, inputs, hidden = self.rows, self.rows.x.shape[1], self._hidden
        width = usual_width(inputs)
        if hidden is not None:
            return [((inputs, *hidden, 1), is_picked) for is_picked in (True, False)]
        most = max(width, min(300 // (inputs + 2), len(rows.x) // (inputs + 2)))
        units = starts.picked_units(rows, self._scales, most, self.process.level, self._random)[1]
        return [((inputs, len(units), 1), True), ((inputs, width, width, 1), False)]

    @property
    def _scales(self) -> Array:
        return self.process.posterior.scales

    def _member(
        self, sizes: Sequence[int], is_picked: bool, rows: Rows, guide: ProcessFit
    ) -> Member:
        """A new network, whose start follows what the `guide` has found out about the inputs."""
        relevance = guide.relevance
        if is_picked:
            network = starts.picked_network(sizes, rows, guide.scales, self._random)
        else:
            network = new_network(sizes, self._random)
            first, shares = network[0], relevance / np.sqrt(np.mean(relevance**2))
            first.weight.data = _GENTLE * shares * first.weight.data
            first.bias.data = _GENTLE * first.bias.data
        return Member.of_all_weights(network, relevance)

    def _trial(self, sizes: tuple[int, ...], is_picked: bool) -> _Trial:
        rows, trainer = self.rows, Trainer(sizes)
        member = self._member(sizes, is_picked, rows, self.process)
        trainer.train(member, rows, math.ceil(self._steps * _TURNS[0]), self.process.level)
        error = float(rows.precision @ self._misses(member).errors ** 2)
        # Picking has used the rows once more.
        error *= (1 + self._optimism(member)) ** (2 if is_picked else 1)
        return _Trial(sizes, is_picked, trainer, member, error)

    def _held_out_errors(self, trial: _Trial) -> Array:
        """What pairs of such networks miss unseen rows by, and 0 for the rows that are not tried.

        Networks with many parameters can bend to the noise in ways that no formula foresees.
        """
        rows, used = self.rows, trial.member.effective_parameters
        errors, count = np.zeros(len(rows.y)), rows.measurements
        is_lavish = used > max(count / 10, 3 * self.process.effective_parameters)
        if len(errors) < 20 or not (is_lavish or used > count / 3):
            return errors
        folds = self._random.permutation(len(errors)) % _FOLDS
        for fold in (0, 0, 1, 1):
            seen = rows._replace(trust=rows.trust * (folds != fold))
            member = self._member(trial.sizes, trial.is_picked, seen, self.process)
            trial.trainer.train(member, seen, trial.member.steps, self.process.level)
            errors += (folds == fold) * member.residuals / 2
        return errors

    def _is_scarce(self) -> bool:
        """Whether the process's parameters and scales use up most of the measurements.

        Without noise they always do: every row then tells something new about the curve.
        """
        rows, used = self.rows, self.process.effective_parameters + len(self._scales)
        is_exact = self.process.level < 1e-7 and len(rows.x) <= FEW_ROWS
        return len(rows.x) >= 8 and (is_exact or used > _SCARCE * float(rows.weights @ rows.trust))

    def _cross_validate(self, trial: _Trial | None) -> None:
        """Set the share, the noise and the widths of the posteriors by rows that no fit has seen.

        Where rows are scarce, the formulas for a row left out promise too much. Without a `trial`
        the networks cannot be tried, and count as worse.
        """
        rows, counts = self.rows, self.rows.weights * self.rows.trust
        is_wide = len(self._scales) > len(rows.x) / 10  # so many scales can fit the noise itself
        folds = self._random.permutation(len(rows.y)) % _FOLDS
        # The misses of a network, of a new process, and of this one's prior with their variance.
        errors, rival, kept, expected = np.zeros((4, len(rows.y)))
        for held in np.equal.outer(range(_FOLDS), folds):
            seen, x, y = rows._replace(trust=rows.trust * ~held), rows.x[held], rows.y[held]
            process = self.process.on(seen)
            kept[held] = y - process.posterior.mean(x)
            expected[held] = rows.sigma[held] ** 2 + process.posterior.variance(x) / process.level
            if is_wide or len(rows.x) <= FEW_ROWS:
                process = self._search.from_scratch(seen)
            rival[held] = y - process.posterior.mean(x)
            if trial:
                member = self._member(trial.sizes, trial.is_picked, seen, process)
                trial.trainer.train(member, seen, trial.member.steps, process.level)
            errors[held] = member.residuals[held] if trial else 1.5 * rival[held]
        if not is_wide:  # a search that lost the curve for want of a few rows says little
            most = 3 * np.sqrt(kept**2 + expected * np.average(kept**2 / expected, weights=counts))
            rival = np.clip(rival, -most, most)
        if self._hidden is None:
            # Squares hang on a few rows. Networks that miss most rows by more get little share.
            ratios = (errors**2 + TINY) / ((rival if is_wide else kept) ** 2 + TINY)
            least = float(expit(2 * np.average(np.log(ratios), weights=counts)))
            self.share = max(_stacked(errors, rival, rows.precision, 0.0), least)
        self._calibrate((errors + self.share * (rival - errors)) ** 2 + TINY, expected)

    def _calibrate(self, squares: Array, expected: Array) -> None:
        """Scale the variances to the squared misses, where the process's are level · `expected`."""
        rows, counts = self.rows, self.rows.weights * self.rows.trust
        misfit = rows.precision @ squares
        for member in self.members:
            # With next to no noise, the formula for a row left out would be all rounding.
            member.weigh_evidence(rows, max(member.level, 1e-3 * misfit / counts.sum()))
            member.level = misfit / (counts @ member.misses(rows).inflation)
        # The error bars are to hold both where they are widest and for a typical row.
        typical = np.average(squares / expected, weights=counts)
        level = max(misfit / (rows.precision @ expected), typical)
        self.process.posterior = self.process.posterior.widened(level / self.process.level)
        level += (1 - self.share) * (np.median([member.level for member in self.members]) - level)
        fitted = np.average(self.noise.std(rows.x, rows.y) ** 2, weights=counts)
        self.noise = self.noise.widened(level / fitted)

    def _misses(self, member: Member) -> Misses:
        """Where one row holds a steep unit in place, the linear guess is wild, so it is capped."""
        errors, inflation = member.misses(self.rows)
        rival = self.process_misses
        if member.effective_parameters > _INTERPOLATING * self.rows.measurements:
            # A curve through every row leaves no residuals to judge it by, and counts as worse.
            return Misses(1.5 * rival.errors, 1.5**2 * rival.inflation)
        cap = abs(member.residuals) + abs(rival.errors[self.rows.trust > 0.5]).max()
        cap = np.maximum(cap, np.quantile(abs(errors), 0.9))
        return Misses(np.clip(errors, -cap, cap), inflation)

    def _optimism(self, member: Member) -> float:
        """By what share the squared misses fall short, since each row also shaped the units."""
        crowding = member.effective_parameters / self.rows.measurements
        return 0.0 if crowding > _INTERPOLATING else crowding / (1 - crowding**4)

    def _settle(self, misses: list[Misses], optimism: float) -> None:
        """Give the process the share with the least error (stacking), and then assess the noise."""
        errors, rival = np.mean([own.errors for own in misses], axis=0), self.process_misses
        inflation = np.median([own.inflation for own in misses], axis=0)
        if self._hidden is None:
            self.share = _stacked(errors, rival.errors, self.rows.precision, optimism / inflation)
        else:
            self.share = 0.0
        share, apart = self.share, errors - rival.errors
        errors = (errors - share * apart) * math.sqrt(1 + (1 - share) * optimism)
        inflation += share * (rival.inflation - inflation)
        self._assess(Misses(errors, inflation), self.effective_parameters, True)
        if self.has_pattern and self._hidden is None and self._finer:
            self._survey(self._finer.pop())
            self._settle(misses, optimism)

    def _assess(self, misses: Misses, parameters: float, is_blend: bool) -> None:
        """Fit the noise, and weigh the rows by it for the next fits.

        With few rows for each parameter, much of the scatter is misfit. That must not be excused,
        so the weights then follow the noise less, and an outlier has to be further off.
        """
        rows, prediction = self.rows, self.rows.y - misses.errors
        crowding = parameters / rows.measurements
        self.noise, trust = noise.assess(rows, misses, prediction, self._scales, 1 + 3 * crowding)
        self.has_pattern = noise.has_pattern(rows, misses.errors, np.sqrt(self._scales))
        # Until the networks have tried, a sharp feature could pass for a noisy stretch.
        heed = max(1 - (5 * crowding) ** 2, 0.0) if is_blend else 0.0
        logs = heed * np.log(self.noise.std(rows.x, prediction))
        sigma = rows.sigma if rows.known else np.exp(logs - logs.mean())
        self.rows = rows._replace(sigma=sigma, trust=trust)

    def _refit_process(self) -> None:
        """Follow the rows' weights, if they have changed enough to matter."""
        old, new = self.process.rows.precision, self.rows.precision
        if (abs(new - old) > 0.2 * np.maximum(old, new) + 0.01 * np.median(new)).any():
            self._take(self._search.from_nearby(self.rows, self._scales))


def _stacked(errors: Array, rival: Array, precision: Array, optimism: Array | float) -> float:
    """The rival's share in the blend that misses least, drawn toward ½ as far as it is in doubt."""
    apart = errors - rival
    size = precision @ apart**2 + 1e-100
    best = (precision * errors) @ (apart + optimism * errors) / size
    doubt = np.linalg.norm(precision * apart * (errors - np.clip(best, 0, 1) * apart)) / size
    shares = np.linspace(0, 1, 201)
    distances = ((shares - np.clip(best, -1, 2)) / (doubt + 1e-9)) ** 2
    return float(np.average(shares, weights=np.exp((distances.min() - distances) / 2)))
