"""Markov chain Monte Carlo and stochastic differential equations from plain Python classes."""

from mcframe.analysis import Estimate, asymptotic_variance, autocorrelation, ess, estimate
from mcframe.core.errors import CompileError, InterpreterWarning, McframeWarning, ReliabilityWarning
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point
from mcframe.mcmc.kernel import Kernel
from mcframe.mcmc.kernels.metropolis import AcceptanceRule, Metropolis, MetropolisHastings
from mcframe.mcmc.proposal import Proposal
from mcframe.mcmc.proposals.langevin import Langevin
from mcframe.mcmc.proposals.random_walk import RandomWalk
from mcframe.mcmc.sampler import Sampler
from mcframe.mcmc.trace import Trace
from mcframe.sde.coefficients import Coefficients
from mcframe.sde.equation import SDE
from mcframe.sde.integrator import Integrator
from mcframe.sde.integrators.euler import EulerMaruyama
from mcframe.sde.paths import Paths
from mcframe.sde.simulator import Simulator
from mcframe.sde.starts import PerPath
from mcframe.targets.target import Target

# isort: split
from mcframe.inference import *  # noqa: F403
from mcframe.mcmc import *  # noqa: F403
from mcframe.mcmc.proposals import *  # noqa: F403
from mcframe.sde import *  # noqa: F403
from mcframe.sde.integrators import *  # noqa: F403
from mcframe.sde.studies import *  # noqa: F403
from mcframe.targets import *  # noqa: F403

__all__ = [
    "AcceptanceRule",
    "Coefficients",
    "CompileError",
    "Density",
    "Estimate",
    "EulerMaruyama",
    "Integrator",
    "InterpreterWarning",
    "Kernel",
    "Langevin",
    "McframeWarning",
    "Metropolis",
    "MetropolisHastings",
    "Paths",
    "PerPath",
    "Point",
    "Proposal",
    "RandomWalk",
    "ReliabilityWarning",
    "SDE",
    "Sampler",
    "Simulator",
    "State",
    "Target",
    "Trace",
    "asymptotic_variance",
    "autocorrelation",
    "ess",
    "estimate",
]
