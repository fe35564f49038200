"""Markov chain Monte Carlo and stochastic differential equations from plain Python classes."""

from mcframe.analysis import Estimate, asymptotic_variance, autocorrelation, ess, estimate
from mcframe.core.errors import (
    CheckpointError,
    CompileError,
    InterpreterWarning,
    McframeWarning,
    ReliabilityWarning,
)
from mcframe.core.state import State
from mcframe.inference import (
    Filtered,
    Fit,
    ParticleFilter,
    StateSpaceModel,
    fit,
    log_likelihood,
    observations,
)
from mcframe.loading import load
from mcframe.mcmc.checking import check_kernel
from mcframe.mcmc.density import Density, Point
from mcframe.mcmc.importance import ImportanceSample, importance_sample
from mcframe.mcmc.kernel import Kernel
from mcframe.mcmc.kernels.barker import Barker
from mcframe.mcmc.kernels.combinations import Cycle, Mixture
from mcframe.mcmc.kernels.ensemble import DifferentialEvolution, Ensemble, Move, Stretch
from mcframe.mcmc.kernels.gibbs import Gibbs
from mcframe.mcmc.kernels.metropolis import AcceptanceRule, Metropolis, MetropolisHastings
from mcframe.mcmc.kernels.nuts import NUTS
from mcframe.mcmc.kernels.slice import Slice
from mcframe.mcmc.kernels.tempering.parallel import ParallelTempering
from mcframe.mcmc.kernels.tempering.simulated import SimulatedTempering
from mcframe.mcmc.proposal import Proposal
from mcframe.mcmc.proposals.crank_nicolson import CrankNicolson
from mcframe.mcmc.proposals.fitted_walk import FittedWalk
from mcframe.mcmc.proposals.independence import Independence
from mcframe.mcmc.proposals.integer_walk import IntegerWalk
from mcframe.mcmc.proposals.langevin import Langevin
from mcframe.mcmc.proposals.random_walk import RandomWalk
from mcframe.mcmc.proposals.scale_mixture import ScaleMixture
from mcframe.mcmc.sampler import Sampler
from mcframe.mcmc.trace import Trace
from mcframe.sde.calculus import as_ito, as_stratonovich
from mcframe.sde.coefficients import Coefficients
from mcframe.sde.equation import SDE
from mcframe.sde.estimates.multilevel import MultilevelEstimate
from mcframe.sde.functionals.base import PathFunctional, Step
from mcframe.sde.functionals.integrals import Integral, TimeAverage
from mcframe.sde.functionals.monitors import FirstPassage, Hits, KnockOut, Maximum, Minimum
from mcframe.sde.functionals.payoff import Payoff
from mcframe.sde.integrator import Integrator
from mcframe.sde.integrators.baoab import BAOAB
from mcframe.sde.integrators.euler import EulerMaruyama
from mcframe.sde.integrators.exact import Exact
from mcframe.sde.integrators.heun import Heun
from mcframe.sde.integrators.milstein import Milstein
from mcframe.sde.integrators.sra1 import SRA1
from mcframe.sde.integrators.tamed import TamedEuler
from mcframe.sde.integrators.theta import ThetaEuler
from mcframe.sde.integrators.weak_euler import WeakEuler
from mcframe.sde.integrators.weak_runge_kutta import WeakRungeKutta
from mcframe.sde.models import (
    CIR,
    BrownianMotion,
    GeometricBrownianMotion,
    Heston,
    OrnsteinUhlenbeck,
    OverdampedLangevin,
    UnderdampedLangevin,
)
from mcframe.sde.paths import Paths
from mcframe.sde.simulator import Simulator
from mcframe.sde.starts import PerPath
from mcframe.sde.studies import (
    MeanSquare,
    OrderStudy,
    StabilityRegion,
    mean_square,
    stability_region,
    strong_order,
    weak_order,
)
from mcframe.targets import logpdf
from mcframe.targets.constraints import Interval, Ordered, Positive, Real, Simplex
from mcframe.targets.model import Model
from mcframe.targets.noisy import NoisyTarget
from mcframe.targets.target import Target

__all__ = [
    "AcceptanceRule",
    "BAOAB",
    "Barker",
    "BrownianMotion",
    "CIR",
    "CheckpointError",
    "Coefficients",
    "CompileError",
    "CrankNicolson",
    "Cycle",
    "Density",
    "DifferentialEvolution",
    "Ensemble",
    "Estimate",
    "EulerMaruyama",
    "Exact",
    "Filtered",
    "FirstPassage",
    "Fit",
    "FittedWalk",
    "GeometricBrownianMotion",
    "Gibbs",
    "Heston",
    "Heun",
    "Hits",
    "ImportanceSample",
    "Independence",
    "IntegerWalk",
    "Integral",
    "Integrator",
    "InterpreterWarning",
    "Interval",
    "Kernel",
    "KnockOut",
    "Langevin",
    "Maximum",
    "McframeWarning",
    "MeanSquare",
    "Metropolis",
    "MetropolisHastings",
    "Milstein",
    "Minimum",
    "Mixture",
    "Model",
    "Move",
    "MultilevelEstimate",
    "NUTS",
    "NoisyTarget",
    "OrderStudy",
    "Ordered",
    "OrnsteinUhlenbeck",
    "OverdampedLangevin",
    "ParallelTempering",
    "ParticleFilter",
    "PathFunctional",
    "Paths",
    "Payoff",
    "PerPath",
    "Point",
    "Positive",
    "Proposal",
    "RandomWalk",
    "Real",
    "ReliabilityWarning",
    "SDE",
    "SRA1",
    "Sampler",
    "ScaleMixture",
    "Simplex",
    "SimulatedTempering",
    "Simulator",
    "Slice",
    "StabilityRegion",
    "State",
    "StateSpaceModel",
    "Step",
    "Stretch",
    "TamedEuler",
    "Target",
    "ThetaEuler",
    "TimeAverage",
    "Trace",
    "UnderdampedLangevin",
    "WeakEuler",
    "WeakRungeKutta",
    "as_ito",
    "as_stratonovich",
    "asymptotic_variance",
    "autocorrelation",
    "check_kernel",
    "ess",
    "estimate",
    "fit",
    "importance_sample",
    "load",
    "log_likelihood",
    "logpdf",
    "mean_square",
    "observations",
    "stability_region",
    "strong_order",
    "weak_order",
]
