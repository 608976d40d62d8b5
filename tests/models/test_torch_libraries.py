"""skorch and Keras, on PyTorch."""

import os
import signal

import numpy as np
import pytest
from support import FEW, TINY, banked, blobs

from betarce_plugins import Architecture, BetaRCE, Between, Bootstrap, Seed

torch, skorch = pytest.importorskip("torch"), pytest.importorskip("skorch")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("error::betarce_plugins.ModelMismatchWarning"),
]
X, Y = blobs()
X = X.astype("float32")
QUICK = {"max_epochs": 6, "lr": 0.5, "verbose": 0}


class Module(torch.nn.Sequential):
    def __init__(self, width=4):
        layers = torch.nn.Linear(2, width), torch.nn.Tanh(), torch.nn.Linear(width, 2)
        super().__init__(*layers, torch.nn.Softmax(dim=1))


def net(module, **settings):
    torch.manual_seed(0)
    return skorch.NeuralNetClassifier(module, **{**QUICK, **settings}).fit(X, Y)


def retrainings(model, **settings):
    return banked(BetaRCE(model, random_state=0, **FEW, **settings).fit(X, Y))["certification"]


def test_a_module_instance_starts_from_scratch():
    torch.manual_seed(1)
    model = net(Module())
    weights = model.module_[0].weight.detach().clone()
    drawn = retrainings(model, changes=[Seed()])
    signs = [torch.equal(each.module_[0].weight.sign(), weights.sign()) for each in drawn]
    assert sum(signs) < 5
    assert torch.equal(model.module_[0].weight, weights)


def test_a_module_instance_that_cannot_start_again_is_refused():
    module = Module()
    module.offset = torch.nn.Parameter(torch.zeros(1))
    with pytest.raises(ValueError, match="cannot be started from scratch"):
        retrainings(net(module))


def test_architecture_reaches_the_module_and_a_checkpoint_is_left_alone(tmp_path):
    model = net(
        Module, callbacks=[skorch.callbacks.Checkpoint(dirname=str(tmp_path), load_best=True)]
    )
    files = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    drawn = retrainings(model, changes=[Bootstrap(), Architecture({"module__width": [3, 5]})])
    assert {each.module_[0].out_features for each in drawn} == {3, 5}
    assert {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()} == files


class NoOverlap(skorch.callbacks.Callback):
    def on_epoch_begin(self, net, dataset_train, dataset_valid, **rest):
        train, valid = (
            {float(row[0]) for row, _ in part} for part in (dataset_train, dataset_valid)
        )
        assert len(valid) > 5
        assert not train & valid


def test_copies_of_a_row_stay_on_one_side_of_the_validation_split():
    drawn = retrainings(net(Module, callbacks=[NoOverlap()]))
    assert {each.train_split.cv for each in drawn} == {5}


def test_a_network_that_regresses_on_a_column():
    torch.manual_seed(0)
    y = (X.sum(axis=1, keepdims=True) + blobs(seed=1)[0][:, :1]).astype("float32")
    model = skorch.NeuralNetRegressor(torch.nn.Linear(2, 1), **{**QUICK, "lr": 0.2}).fit(X, y)
    result = (
        BetaRCE(model, random_state=0, **FEW).fit(X, y).robustify(X[:3], target=Between(1, None))
    )
    assert (model.predict(result.counterfactuals.to_numpy()) >= 1).sum() == 3


@pytest.mark.filterwarnings("ignore:__array__ implementation doesn't accept a copy")
def test_keras_is_asked_quietly_and_in_one_batch(capsys):
    os.environ["KERAS_BACKEND"] = "torch"
    keras = pytest.importorskip("keras")
    batches = []

    class Counting(keras.layers.Dense):
        def call(self, inputs):
            batches.append(len(inputs))
            return super().call(inputs)

    def network(cut):
        model = keras.Sequential([keras.Input((2,)), Counting(1, activation="sigmoid")])
        model.set_weights([np.ones((2, 1)), np.array([cut])])
        return model

    models = [network(cut) for cut in np.linspace(-0.3, 0.3, 14)]
    rce = BetaRCE(network(0), random_state=0, models=models, guarantee="paper").fit(X, Y)
    batches.clear()
    assert rce.verify(X, 1)["certified"].any()
    assert min(batches) == len(X)
    assert capsys.readouterr().out == ""


class Headed(torch.nn.Module):
    def __init__(self, body):
        super().__init__()
        self.body, self.head = body, torch.nn.Linear(4, 2)
        self.first_weights = body.weight.detach().clone()

    def forward(self, rows):
        return torch.softmax(self.head(torch.tanh(self.body(rows))), dim=1)


def test_a_part_that_was_given_as_an_instance_starts_from_scratch():
    model = net(Headed, module__body=torch.nn.Linear(2, 4))
    drawn = banked(BetaRCE(model, **TINY).fit(X, Y))["certification"]
    starts = {each.module_.first_weights.numpy().tobytes() for each in drawn}
    assert len(starts - {model.module_.body.weight.detach().numpy().tobytes()}) == 4


@pytest.mark.parametrize("how", ["file", "prefix", "by the net", "at the end"])
def test_a_checkpoint_with_an_absolute_path_is_left_alone(how, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kinds, path = skorch.callbacks, str(tmp_path / "best")
    callback = {
        "file": kinds.Checkpoint(f_params=path, load_best=True),
        "prefix": kinds.Checkpoint(fn_prefix=path),
        "by the net": kinds.Checkpoint,
        "at the end": kinds.TrainEndCheckpoint(f_history=path),
    }[how]
    routed = {"callbacks__best__f_params": path} if how == "by the net" else {}
    model = net(Module, callbacks=[("best", callback)], **routed)
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    retrainings(model)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files


class PressesCtrlC(skorch.callbacks.Callback):
    is_armed = False

    def on_epoch_end(self, net, **rest):
        if self.is_armed:
            signal.getsignal(signal.SIGINT)(signal.SIGINT, None)


def test_ctrl_c_stops_the_fit_though_skorch_catches_it_in_silence(monkeypatch):
    model = net(Module, callbacks=[PressesCtrlC()])
    monkeypatch.setattr(PressesCtrlC, "is_armed", True)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            retrainings(model)
    finally:
        signal.signal(signal.SIGINT, usual)
