"""Any training code can be a trial: here scikit-learn's MLP, which yields after each epoch."""

from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier


def train(params, seed):
    x, y = load_digits(return_X_y=True)
    # With the split drawn from the seed, an interval over seeds covers the choice of rows too.
    x, x_held, y, y_held = train_test_split(
        x / 16, y, train_size=200, stratify=y, random_state=seed
    )
    model = MLPClassifier(
        params["hidden"], alpha=params["alpha"], learning_rate_init=params["lr"], random_state=seed
    )
    print(model)
    for _ in range(params["epochs"]):
        model.partial_fit(x, y, classes=range(10))
        yield {
            "loss": log_loss(y_held, model.predict_proba(x_held)),
            "accuracy": model.score(x_held, y_held),
        }
