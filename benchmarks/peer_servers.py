"""FastAPI around a peer's model, as its users write it. Run as: peer_servers.py FILE PORT"""

import pickle
import sys
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

PEERS = ("scikit-learn", "LightGBM")


class Question(BaseModel):
    rows: list[dict]


def save(peer, split, path):
    frame = split.frame_train.to_pandas()
    numbers = frame.select_dtypes("number").columns
    types = {
        name: "float64" if name in numbers else own.astype("category").dtype
        for name, own in frame.items()
    }
    if peer == "LightGBM":
        kind = lightgbm.LGBMRegressor if split.is_regression else lightgbm.LGBMClassifier
        model = kind(verbose=-1, n_jobs=1).fit(frame.astype(types), split.y_train)
    else:
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        labels = (encoder, make_column_selector(dtype_exclude="number"))
        forest = RandomForestRegressor() if split.is_regression else RandomForestClassifier()
        model = make_pipeline(make_column_transformer(labels, remainder="passthrough"), forest)
        model.fit(frame.astype(types), split.y_train)
    path.write_bytes(pickle.dumps((model, types)))


def serve(path, port):
    (model, types), app = pickle.loads(path.read_bytes()), FastAPI()

    is_numeric = all(isinstance(own, str) for own in types.values())

    def frame_of(rows):
        """The quicker way for each kind of table: `astype` is slower than either."""
        if is_numeric:
            return pd.DataFrame(rows, dtype="float64")
        columns = {
            name: np.array(cells, own) if own == "float64" else pd.Categorical(cells, dtype=own)
            for name, own in types.items()
            for cells in [[row[name] for row in rows]]
        }
        return pd.DataFrame(columns, copy=False)

    @app.post("/predict")
    async def predict(question: Question):  # async spares it a hop to a thread
        frame = frame_of(question.rows)
        if not hasattr(model, "predict_proba"):
            return {"predictions": model.predict(frame).tolist()}
        shares = model.predict_proba(frame)
        labels = model.classes_[shares.argmax(axis=1)]
        return {"predictions": labels.tolist(), "probabilities": shares.tolist()}

    uvicorn.run(app, host="127.0.0.1", port=port, log_level="error", access_log=False)


if __name__ == "__main__":
    serve(Path(sys.argv[1]), int(sys.argv[2]))
