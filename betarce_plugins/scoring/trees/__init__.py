"""Tree ensembles of any library, scored by one compiled function. It needs the `fast` extra.

A converter reads an estimator as `Trees`. `placing` restates their splits in the points' own
coordinates, as an `Ensemble`; and `kernel` sends 64 points down them at a time.
"""

from .compiled import CompiledTrees, check_compiler, inner_steps, is_ensemble
