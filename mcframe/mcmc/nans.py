"""What to say when a target gave NaN."""

from mcframe.core.errors import warn
from mcframe.core.state import State
from mcframe.targets.naming import described
from mcframe.targets.target import Target


def warn_of_nans(target: Target, logs: State) -> None:
    """From a batch of the logs that a Density keeps."""
    if count := logs.count.sum():
        first = described(target, logs.first[(logs.count > 0).argmax()])
        warn(
            f"The target gave NaN at {count:,} points, or a factorisation failed there. They were "
            f"rejected; the first was {first}. If such points are outside the support, return "
            "-inf there. If not, the draws are from the wrong distribution."
        )
