"""What accuracy a cheaper diagnosis gives up, on the Wisconsin breast cancer table.

The prices are made up: 1 for each mean, 5 for each standard error and 20 for each worst value.
"""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import RepeatedStratifiedKFold, cross_validate

from hedgerow import C45Classifier

X, y = load_breast_cancer(return_X_y=True)
prices = [1] * 10 + [5] * 10 + [20] * 10
scoring = {"accuracy": "accuracy", "cost": lambda tree, X, y: tree.prediction_costs(X).mean()}
folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=5, random_state=0)

print("cost_exponent  accuracy  cost")
for exponent in (0, 0.1, 0.3, 1):
    tree = C45Classifier(feature_costs=prices, cost_exponent=exponent)
    found = cross_validate(tree, X, y, cv=folds, scoring=scoring)
    print(f"{exponent:13}  {found['test_accuracy'].mean():8.3f}  {found['test_cost'].mean():4.1f}")
