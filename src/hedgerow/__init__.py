"""From a table to a tested, deployable model, on a fast CPU tree engine.

Each name is imported on first use, so that the command's help loads no numerical library and
scoring loads no scikit-learn.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hedgerow.discover.associating import associate as associate
    from hedgerow.discover.clustering import cluster as cluster
    from hedgerow.discover.flagging import outliers as outliers
    from hedgerow.discover.reducing import reduce as reduce
    from hedgerow.errors import HedgerowError as HedgerowError
    from hedgerow.forecasting.verb import forecast as forecast
    from hedgerow.images.generating import generate as generate
    from hedgerow.model import Model as Model
    from hedgerow.planning.deciding import plan as plan
    from hedgerow.server.running import serve as serve
    from hedgerow.storage import load as load
    from hedgerow.storage import save as save
    from hedgerow.tables.reading import read_table as read_table
    from hedgerow.trees.boosting import GradientBoostingClassifier as GradientBoostingClassifier
    from hedgerow.trees.boosting import GradientBoostingRegressor as GradientBoostingRegressor
    from hedgerow.trees.decision_tree import DecisionTreeClassifier as DecisionTreeClassifier
    from hedgerow.trees.decision_tree import DecisionTreeRegressor as DecisionTreeRegressor
    from hedgerow.trees.forest import ExtraTreesClassifier as ExtraTreesClassifier
    from hedgerow.trees.forest import ExtraTreesRegressor as ExtraTreesRegressor
    from hedgerow.trees.forest import RandomForestClassifier as RandomForestClassifier
    from hedgerow.trees.forest import RandomForestRegressor as RandomForestRegressor
    from hedgerow.trees.fuzzy_c_means import FuzzyCMeans as FuzzyCMeans
    from hedgerow.trees.multiway import C45Classifier as C45Classifier
    from hedgerow.trees.multiway import C50Classifier as C50Classifier
    from hedgerow.trees.multiway import ID3Classifier as ID3Classifier
    from hedgerow.trees.multiway import RuleSetClassifier as RuleSetClassifier
    from hedgerow.workflow.drifting import drift as drift
    from hedgerow.workflow.evaluating import evaluate as evaluate
    from hedgerow.workflow.explaining import explain as explain
    from hedgerow.workflow.exporting import export as export
    from hedgerow.workflow.inspecting import inspect as inspect
    from hedgerow.workflow.predicting import predict as predict
    from hedgerow.workflow.training import train as train

__version__ = "0.1.0"

_HOMES = {
    "C45Classifier": "trees.multiway",
    "C50Classifier": "trees.multiway",
    "DecisionTreeClassifier": "trees.decision_tree",
    "DecisionTreeRegressor": "trees.decision_tree",
    "ExtraTreesClassifier": "trees.forest",
    "ExtraTreesRegressor": "trees.forest",
    "FuzzyCMeans": "trees.fuzzy_c_means",
    "GradientBoostingClassifier": "trees.boosting",
    "GradientBoostingRegressor": "trees.boosting",
    "HedgerowError": "errors",
    "ID3Classifier": "trees.multiway",
    "Model": "model",
    "RandomForestClassifier": "trees.forest",
    "RandomForestRegressor": "trees.forest",
    "RuleSetClassifier": "trees.multiway",
    "associate": "discover.associating",
    "cluster": "discover.clustering",
    "drift": "workflow.drifting",
    "evaluate": "workflow.evaluating",
    "explain": "workflow.explaining",
    "export": "workflow.exporting",
    "forecast": "forecasting.verb",
    "generate": "images.generating",
    "inspect": "workflow.inspecting",
    "load": "storage",
    "outliers": "discover.flagging",
    "plan": "planning.deciding",
    "predict": "workflow.predicting",
    "read_table": "tables.reading",
    "reduce": "discover.reducing",
    "save": "storage",
    "serve": "server.running",
    "train": "workflow.training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hedgerow' has no attribute '{name}'")
    return getattr(importlib.import_module(f"hedgerow.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
