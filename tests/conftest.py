import os
from pathlib import Path

from hypothesis import settings

# One cache for all the workers, and none of the user's own.
os.environ.setdefault("MCFRAME_CACHE_DIR", str(Path(__file__).parents[1] / ".mcframe_cache"))
os.environ.setdefault("MPLBACKEND", "Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
