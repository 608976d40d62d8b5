from concurrent.futures import ThreadPoolExecutor

import pytest
from dice_support import QUICK, dice_ml, rows_of
from support import FEW, loans

from betarce_plugins import BetaRCE, empirical_robustness
from betarce_plugins.adapters.dice import RobustDice

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.slow


def train(X, y, seed, last=torch.nn.Sigmoid):
    torch.manual_seed(seed)
    inputs = torch.tensor(X.to_numpy(dtype="float32"))
    layers = [
        torch.nn.Linear(X.shape[1], 8),
        torch.nn.Dropout(0.1),
        torch.nn.Tanh(),
        torch.nn.Linear(8, 1),
    ]
    logit = torch.nn.Sequential(*layers)
    optimizer = torch.optim.Adam(logit.parameters(), lr=0.05)
    for _ in range(60):
        optimizer.zero_grad()
        loss = torch.nn.functional.binary_cross_entropy_with_logits
        loss(logit(inputs)[:, 0], torch.tensor(y, dtype=torch.float32)).backward()
        optimizer.step()
    return torch.nn.Sequential(logit, last())


@pytest.mark.filterwarnings(
    "ignore:The behavior of DataFrame concatenation with empty:FutureWarning:dice_ml"
)
def test_the_gradient_method_end_to_end(tmp_path):
    X, labels = loans()
    X, y = X[["income", "bmi", "age", "education"]], (labels == "yes").astype(int)
    data = dice_ml.Data(
        dataframe=X.assign(y=y), continuous_features=["income", "bmi", "age"], outcome_name="y"
    )
    encode = data.get_ohe_min_max_normalized_data
    network = train(encode(X), y, 0).eval()
    dice = dice_ml.Dice(data, dice_ml.Model(network, backend="PYT", func="ohe-min-max"), "gradient")
    robust = RobustDice(dice, trainer=train, random_state=0, **FEW)
    seeds = torch.get_rng_state()
    robust.fit(X, y)
    assert torch.equal(torch.get_rng_state(), seeds)

    queries = X[empirical_robustness(encode(X), [network], 0) == 1][:2]
    options = {"features_to_vary": ["income", "bmi", "education"], "min_iter": 50, "max_iter": 200}
    dice.generate_counterfactuals(queries[:1], 1, **options, **QUICK)  # so that it has a past
    tensors = [*dice.cfs, *(weights.grad for weights in network.parameters())]
    before = [tensor.clone() for tensor in tensors]
    asked = {**options, "permitted_range": {"bmi": [18, 40]}}  # plain DiCE needs every number's
    rows, again = (
        rows_of(robust.generate_counterfactuals(queries, 1, **asked, **QUICK))[X.columns]
        for _ in range(2)
    )
    assert rows.equals(again) and all(map(torch.equal, tensors, before))
    assert list(rows["age"]) == list(queries["age"])
    assert list(empirical_robustness(encode(rows), [network], 1)) == [1, 1]
    assert robust.result_.survival(robust.rce.sample_models(X, y, 20, 0))["robust"].mean() > 0.8

    earlier = dice.generate_counterfactuals(queries, 1, **options, **QUICK)
    assert list(robust.audit(earlier)["target"]) == [1, 1]
    robust.rce.save(tmp_path / "rce")
    assert BetaRCE.load(tmp_path / "rce").verify(rows, 1)["certified"].all()


def test_a_module_that_returns_logits_is_read_in_eval_mode_and_left_as_it_was():
    X, labels = loans()
    X, y = X[["bmi"]].assign(income=X["income"] / 1e4), (labels == "yes").astype(int)

    def trainer(X, y, seed):
        return train(X, y, seed, last=torch.nn.Identity)

    network = trainer(X, y, 0)
    result = (
        BetaRCE(network, trainer=trainer, random_state=0, **FEW)
        .fit(X, y)
        .robustify(X[:3], target=1)
    )
    assert network.training
    assert (network.eval()(torch.tensor(result.counterfactuals.to_numpy("float32"))) > 0).sum() == 3


def test_threads_never_see_a_module_in_training_mode():
    X, labels = loans()
    X = X[["bmi"]].assign(income=X["income"] / 1e4)
    network = train(X, (labels == "yes").astype(int), 0)
    with ThreadPoolExecutor(4) as threads:
        votes = list(threads.map(lambda _: empirical_robustness(X, [network], 1), range(200)))
    assert len({vote.tobytes() for vote in votes}) == 1
    assert all(part.training for part in network.modules())
