"""Realistic advice against RobX, the rival that stays nearest the data."""

from dataclasses import replace

from betarce_plugins.benchmark import SUITES, betarce_method

in_l1 = betarce_method("realistic in L1", [0.9], cost_from="factual", change_cost=0, realistic=True)
methods = ["robx", "betarce_factual", "betarce_realistic", in_l1]
suite = replace(SUITES["comparison"], name="realistic", methods=methods, changes=["bootstrap"])
