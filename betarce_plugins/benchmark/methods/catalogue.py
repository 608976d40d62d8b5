"""The built-in methods by name, each with its sweep.

A sweep must reach from below BetaRCE's robustness to above it, on models as unlike as a logistic
regression and a booster. And it must be fine: between two knobs, costs are read off a straight
line, which lies above the true curve.
"""

from __future__ import annotations

from functools import partial
from typing import Mapping

from .baselines.apas import apas
from .baselines.exact import margin_exact
from .baselines.face import face
from .baselines.margin import growing_spheres, margin, nearest
from .baselines.packages import ellice, treecf
from .baselines.rbr import rbr
from .baselines.stability import robx, trex
from .baselines.wachter import wachter
from .baselines.weight_changes import rnce, roar, roar_by_weight
from .case import Method
from .dice import dice_method
from .ours import LIBRARY_DEFAULTS, betarce_method

_LOG_ODDS = (0.1, 0.15, 0.2, 0.3, 0.4, 0.55, 0.75, 1, 1.3, 1.6, 2, 2.4, 2.9, 3.5, 4.5, 6, 8)
_PROBABILITIES = (0.53, 0.56, 0.6, 0.7, 0.8, 0.85, 0.9, 0.94, 0.97, 0.995)
_ROBX_TAUS = (0.2, 0.3, 0.38, 0.42, 0.45, 0.48, 0.52, 0.6, 0.7, 0.8)
_TREX_TAUS = (0.1, 0.2, 0.3, 0.4, 0.47, 0.51, 0.55, 0.62, 0.7, 0.8, 0.9, 0.96)
_ROAR_CHANGES = (0, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6)
_ROAR_WEIGHTS = (1, 0.5, 0.3, 0.2, 0.15, 0.1, 0.07, 0.04, 0.02, 0.007, 0.002)
_RBR_BUDGETS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.45, 0.7, 1, 1.5, 2.5)
_RNCE_CHANGES = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.3)
_APAS_CHANGES = (
    0.002,
    0.005,
    0.01,
    0.02,
    0.035,
    0.05,
    0.075,
    0.1,
    0.15,
    0.2,
    0.3,
    0.5,
    0.7,
    1,
    1.5,
)
_ELLICE_LOSSES = (0.00001, 0.0001, 0.0005, 0.0015, 0.004, 0.01, 0.03, 0.1)

METHODS: Mapping[str, Method] = {
    method.name: method
    for method in (
        Method("nearest", nearest),
        Method("growing_spheres", growing_spheres),
        dice_method(),
        Method("face", face),
        Method("margin", growing_spheres, _PROBABILITIES, "probability"),
        Method("margin_l1", partial(margin, norm=1), _LOG_ODDS, "log-odds"),
        Method("margin_l2", partial(margin, norm=2), _LOG_ODDS, "log-odds"),
        Method("margin_exact", margin_exact, _LOG_ODDS, "log-odds"),
        Method("wachter", wachter, _LOG_ODDS, "log-odds"),
        Method("treecf", treecf, _LOG_ODDS, "log-odds"),
        Method("robx", robx, _ROBX_TAUS, "tau"),
        Method("roar", roar, _ROAR_CHANGES, "weight change"),
        Method("roar_lambda", roar_by_weight, _ROAR_WEIGHTS, "cost weight"),
        Method("rbr", rbr, _RBR_BUDGETS, "extra budget"),
        Method("trex", trex, _TREX_TAUS, "tau"),
        Method("rnce", rnce, _RNCE_CHANGES, "weight change"),
        Method("apas", apas, _APAS_CHANGES, "weight change"),
        Method("ellice", ellice, _ELLICE_LOSSES, "extra loss"),
        Method("ellice_sparse", partial(ellice, sparsity=True), _ELLICE_LOSSES[:-1], "extra loss"),
        betarce_method("betarce"),
        betarce_method("betarce_factual", cost_from="factual", change_cost=0),
        betarce_method("betarce_defaults", n_options=1, **LIBRARY_DEFAULTS),
        # L2 spreads a change over more features, which keeps it nearer the data.
        betarce_method(
            "betarce_realistic", cost_from="factual", change_cost=0, realistic=True, distance="l2"
        ),
        betarce_method("betarce_paper", guarantee="paper", optimizer="growing_spheres"),
    )
}
