"""Tree ensembles of any library, scored by one compiled function. It needs the `fast` extra.

`Library.trees` reads an estimator as `Trees`. `placing` restates their splits in the points'
coordinates, as an `Ensemble`; and `kernel` sends 64 points down them at a time.
"""

from .compiled import CompiledTrees
