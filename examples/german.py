"""Advice that an applicant can follow, on the German credit data (Hofmann, 1994).

python examples/german.py [a folder with german.csv, instead of OpenML]
"""

import sys

from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from betarce_plugins import BetaRCE, Constraints, Seed, Turnover
from betarce_plugins.benchmark import load_dataset

data = load_dataset("german", *sys.argv[1:2])
X, applicants, y, _ = train_test_split(data.X, data.y, random_state=0)
numbers = list(X.select_dtypes("number"))
encoder = make_column_transformer((StandardScaler(), numbers), remainder=OneHotEncoder())
model = make_pipeline(encoder, LogisticRegression()).fit(X, y)

# The model also likes a bad credit history, no account and a different purpose. None is advice.
ORDER = {
    "checking_status": ["no checking", "<0", "0<=X<200", ">=200"],
    "savings_status": ["no known savings", "<100", "100<=X<500", "500<=X<1000", ">=1000"],
    "other_parties": ["none", "co applicant", "guarantor"],
}
IN_THEIR_HANDS = ["credit_amount", "duration", "other_payment_plans", *ORDER]


def limits(applicant):
    """They may borrow less, though still half; and repay faster, if a month costs little more."""
    affordable = 1.25 * applicant["credit_amount"] / applicant["duration"]
    return Constraints(
        changeable=IN_THEIR_HANDS,
        ranges={
            name: (applicant[name] / 2, applicant[name]) for name in ("credit_amount", "duration")
        },
        increase_only=list(ORDER),
        order=ORDER,
        categories={"other_payment_plans": [applicant["other_payment_plans"], "none"]},
        steps={"credit_amount": 100, "duration": 3},
        max_changed=3,
        predicate=lambda rows: rows["credit_amount"] / rows["duration"] <= affordable,
    )


rejected = applicants[model.predict(applicants) == 0][:20]
# This lender's table grows slowly, so a fifth of it will be new. Under the default, which is all
# of it, these limits leave most applicants without advice.
changes = [Turnover(0.2), Seed()]
rce = BetaRCE(model, changes=changes, random_state=0).fit(X, y)
result = rce.advise(rejected, target=1, constraints=limits)
for applicant, sentence in result.people()["detail"].items():
    print(f"{applicant}: {sentence}")
