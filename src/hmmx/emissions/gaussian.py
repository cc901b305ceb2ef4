"""Normal emissions, with independent or correlated features."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions import correlated, normal_update
from hmmx.emissions.base import Spec
from hmmx.emissions.expressions import Expressed, Expression, Values
from hmmx.emissions.links import IDENTITY
from hmmx.emissions.numeric import Extent, least_spreads
from hmmx.errors import HMMError, suggestion
from hmmx.normal import normal_constants, normal_log_density
from hmmx.parameters.constraints import Bounds, Constraint, Covariance, Positive, Real
from hmmx.parameters.derivatives import Derivatives
from hmmx.parameters.rules import PseudoData, Rules
from hmmx.parameters.ties import Tie, across_states
from hmmx.sums import Statistics

if TYPE_CHECKING:
    from hmmx import engine

_COVARIANCE = Covariance()
_KINDS = ("diagonal", "full", "spherical", "tied")


def _log_density(values: Values, constants: Values) -> Floats:
    (x,), (centre, sharpness, peak) = values, constants
    return normal_log_density(x, centre, sharpness, peak)


def _terms(values: Values, constants: Values) -> Values:
    """Moments about the present means, which keep their digits under any offset."""
    (x,), (centre, _, _) = values, constants
    return x - centre, (x - centre) * (x - centre)


class Gaussian(Expressed):
    """A normal distribution for each state. Missing coordinates are summed out.

    Args:
        means: K, or K×D.
        variances: shaped like `means` for independent features, or K for one variance in all.
        covariances: K×D×D, in place of `variances`.
        tied: whether all states have the same variances or covariances, and keep them so in a fit.
    """

    family = "gaussian"
    link = IDENTITY
    is_shifted_by_its_mean = True
    constraints = {"means": Real(), "variances": Positive()}
    priors = dict.fromkeys(("means", "variances", "covariances"), PseudoData)
    density = Expression(_log_density)
    summands = Expression(_terms, names=("total", "squares"))

    def __init__(
        self, means: Any, variances: Any = None, covariances: Any = None, tied: bool = False
    ) -> None:
        if (variances is None) == (covariances is None):
            raise HMMError("Gaussian takes either variances or covariances, and not both.")
        if not isinstance(tied, bool | np.bool_):
            raise HMMError(f"tied is {tied!r:.60}. Give True or False.")
        self.means = self.per_feature("means", means)
        self.variances = None if variances is None else self._read_variances(variances)
        self.covariances = None if covariances is None else self._read_covariances(covariances)
        self.spread_name = "variances" if covariances is None else "covariances"
        self.is_correlated = covariances is not None and self.n_features > 1
        self.tied = bool(tied)
        if tied:
            alike = self.spreads == self.spreads[0]
            self.require(
                self.spread_name[:-1], self.spreads, alike, "is tied, but unlike the first"
            )

    def _read_variances(self, given: Any) -> Floats:
        variances = self.per_state("variances", given)
        if variances.shape[1:] not in ((), (self.n_features,)):
            raise HMMError(f"variances has shape {variances.shape}, but means {self.means.shape}.")
        return variances

    def _read_covariances(self, given: Any) -> Floats:
        covariances = self.per_state("covariances", given, (1, 3) if self.n_features == 1 else (3,))
        shape = (self.n_states, self.n_features, self.n_features)
        if covariances.shape not in (shape, shape[:1]):
            raise HMMError(f"covariances has shape {covariances.shape}, but needs {shape}.")
        matrices = covariances.reshape(shape)
        diagonals = np.einsum("kdd->kd", matrices)
        self.require("variance", diagonals, diagonals > 0, "is not positive")
        spreads = np.sqrt(diagonals)
        asymmetry = abs(matrices - matrices.mT) / spreads[:, None] / spreads[..., None]
        self.require("covariance", matrices, asymmetry < 1e-6, "is not symmetric at an entry")
        for state, matrix in enumerate(matrices):
            try:
                np.linalg.cholesky(matrix)
            except np.linalg.LinAlgError:
                raise HMMError(
                    f"covariance of state {self.state_name(state)} is not positive definite: its "
                    f"smallest eigenvalue is {np.linalg.eigvalsh(matrix)[0]:.3g}. "
                    "Drop a feature that depends on the others, or add to the diagonal."
                ) from None
        return covariances

    def constraint(self, name: str) -> Constraint:
        if name != "covariances":
            return super().constraint(name)
        return _COVARIANCE if self.n_features > 1 else self.constraints["variances"]

    def ties(self) -> list[Tie]:
        return [{self.spread_name: across_states(self.spreads.shape)}] if self.tied else []

    def parameters(self) -> dict[str, Any]:
        return super().parameters() | ({"tied": True} if self.tied else {})

    @property
    def spreads(self) -> Floats:
        """Whichever of `variances` and `covariances` was given."""
        spreads: Floats = getattr(self, self.spread_name)
        return spreads

    @property
    def diagonals(self) -> Floats:
        """K×D variances, however they were given."""
        if self.is_correlated:
            return self.spreads.diagonal(axis1=1, axis2=2)
        variances = self.table(self.spreads)
        return variances.repeat(self.n_features // variances.shape[1], axis=1)

    def constants(self) -> Values:
        return normal_constants(self.over_time(self.means), np.sqrt(self.diagonals)[..., None])

    @cached_property
    def _joint(self) -> correlated.Normals:
        return correlated.Normals(self.means, self.spreads)

    def log_density(self, encoded: Floats) -> Floats:
        if self.is_correlated:
            return self._joint.log_density(encoded)
        return super().log_density(encoded)

    def compiled_table(self, encoded: Floats) -> Floats | None:
        if self.is_correlated:
            return self._joint.log_table(encoded)
        return super().compiled_table(encoded)

    @cached_property
    def _laid_out(self) -> Floats:
        from hmmx import engine

        return engine.NormalScores.lay_out(self.table(self.means), self.diagonals)

    def scores(self, encoded: Floats) -> engine.Scores:
        """Independent features are so quick to score that the sweep does it, without a table."""
        import hmmx.engine

        if self.is_correlated:
            return super().scores(encoded)
        return hmmx.engine.NormalScores(encoded, self._laid_out)

    def sample(self, states: Integers, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((len(states), self.n_features))
        if self.is_correlated and self.n_states >= len(states):  # As under a formula.
            noise = (np.linalg.cholesky(self.spreads[states]) @ noise[..., None])[..., 0]
        elif self.is_correlated:
            for state, factor in enumerate(np.linalg.cholesky(self.spreads)):
                steps = states == state
                noise[steps] = noise[steps] @ factor.T
        else:
            noise *= np.sqrt(self.diagonals)[states]
        return self.means[states] + noise.reshape(len(states), *self.means.shape[1:])

    def moments(self) -> tuple[Floats, Floats]:
        return self.means, self.diagonals.reshape(self.means.shape)

    def reported(self) -> dict[str, Floats]:
        if not self.is_correlated:
            return {"standard_deviations": np.sqrt(self.spreads)}
        deviations = np.sqrt(self.diagonals)
        correlations = (self.spreads / deviations[:, None] / deviations[..., None]).clip(-1, 1)
        is_shown = np.tri(self.n_features, dtype=bool)
        return {
            "standard_deviations": deviations,
            "correlations": np.where(is_shown, correlations, np.nan),
        }

    def distribution(self) -> Any:
        from scipy import stats

        return stats.norm(self.over_time(self.means), np.sqrt(self.diagonals)[..., None])

    def statistics(self, encoded: Floats, posteriors: Floats) -> Statistics:
        if self.is_correlated:
            return self._joint.statistics(encoded, posteriors)
        return super().statistics(encoded, posteriors)

    def compiled_sums(self, encoded: Floats, posteriors: Floats) -> Statistics:
        """With states across the lanes, which for such light terms is up to twice as quick."""
        from hmmx.emissions.kernels.sums import centred_moments

        count, total, squares = centred_moments(encoded, posteriors, self.table(self.means))
        return {"count": count, "total": total, "squares": squares}

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        means, squares, counts = normal_update.recentre(self, statistics, rules)
        spreads = normal_update.spreads(self, squares, counts, rules)
        return self.unchecked(means=means, **{self.spread_name: spreads})

    def derivatives(
        self, encoded: Floats, posteriors: Floats, with_information: bool
    ) -> Derivatives:
        return normal_update.derivatives(self, self.statistics(encoded, posteriors))

    def bounds(self, sample: Floats) -> dict[str, Bounds]:
        floors, spreads = least_spreads(sample) ** 2, self.spreads
        if self.is_correlated:
            units = np.outer(np.sqrt(floors), np.sqrt(floors))
            least = np.linalg.eigvalsh(spreads / units)[:, :1]
            return {self.spread_name: Bounds(floors * least.clip(1e-100, 1))}
        low = floors.min() if spreads.ndim == 1 else floors
        return {self.spread_name: Bounds(np.minimum(low, spreads))}

    def log_prior(self, rules: Rules) -> float:
        if not rules.prior:
            return 0.0
        matrices = self.diagonals[..., None] * np.eye(self.n_features)
        return normal_update.log_prior(
            self, self.spreads if self.is_correlated else matrices, rules
        )

    @classmethod
    def spec(cls, *arguments: Any, **options: Any) -> Spec[Any]:
        """With `ar=p`, Hamilton's autoregression of order p, whose mean switches with the state."""
        order = options.pop("ar", None)
        if order is None or (type(order) is int and order == 0):
            return super().spec(*arguments, **options)
        if others := [*map(repr, arguments), *options.keys() - {"tied"}]:
            raise HMMError(
                f"ar= cannot be joined with {others[0]}. Its only other option is tied=."
            )
        from hmmx.emissions.autoregressive import Autoregressive

        return Autoregressive.spec(ar=order, **options)

    @classmethod
    def blank(
        cls,
        survey: Extent,
        n_states: int,
        covariance: Literal["diagonal", "diag", "full", "spherical", "tied"] = "diagonal",
        tied: bool = False,
    ) -> Self:
        """`tied=True` ties any kind of covariance across states; "tied" is short for full, tied."""
        if covariance not in (*_KINDS, "diag"):
            raise HMMError(
                f"covariance={covariance!r} is unknown. {suggestion(covariance, _KINDS)}"
            )
        means, variances = survey.for_each(n_states, survey.middle), survey.width**2
        if covariance in ("full", "tied"):
            tied = tied or covariance == "tied"
            correlated.require_estimable(n_states, len(variances), survey.n_steps, tied)
            matrices = np.tile(np.diag(variances), (n_states, 1, 1))
            return cls(means, covariances=matrices, tied=tied)
        if covariance == "spherical":
            return cls(means, np.full(n_states, variances.max()), tied=tied)
        return cls(means, survey.for_each(n_states, variances), tied=tied)
