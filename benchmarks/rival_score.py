"""The usual way to score: pandas, Keras `predict` and a sort, with the weights of a bundle's `lstm`.

Run: python rival_score.py EVENTS CELLS MODEL_FOLDER OUT
"""

import json
import sys
from pathlib import Path

import keras
import numpy as np
import pandas as pd
from rival_discretize import HOUR, majority, on_sphere, read
from scipy.spatial import KDTree

WINDOW, CHUNK = 6, 20_000


def network(folder: Path, size: int) -> keras.Model:
    settings, state = json.loads((folder / "model.json").read_text())["settings"], np.load(folder / "state.npz")
    weights = [state[f"weight{number}"] for number in range(len(state))]
    stack = [keras.layers.LSTM(settings["units"], return_sequences=not last) for last in (False, True)]
    embedding = keras.layers.Embedding(size, settings["embedding"])
    model = keras.Sequential([keras.Input((None,)), embedding, *stack, keras.layers.Dense(size, "softmax")])
    model.set_weights([*weights[:7], weights[7].T, weights[8]])
    return model


def main(events_file: str, cells_file: str, folder: str, out: str) -> None:
    domain = json.loads(Path(folder, "domain.json").read_text())
    locations = pd.DataFrame({"lat": domain["lat"], "lon": domain["lon"]})
    events, cells, ids = read(events_file, cells_file)
    km, nearest = KDTree(on_sphere(locations)).query(on_sphere(cells))
    settings = json.loads(Path(folder).with_name("bundle.json").read_text())["settings"]
    events["location"] = np.where(km <= settings["discretize"]["resolution_km"], nearest, -1)[events["cell"]]
    events = events[(events["location"] >= 0) & (events.groupby("user")["location"].transform("last") >= 0)]
    steps = majority(events, "user")

    run = ((steps["user"].diff() != 0) | (steps["step"].diff() != HOUR)).cumsum()
    steps = steps[run == run.groupby(steps["user"]).transform("last")]
    back = steps.groupby("user").cumcount(ascending=False)
    steps, back, last = steps[back < WINDOW], back[back < WINDOW], steps[back == 0]
    windows = np.full((len(last), WINDOW), -1, np.int32)
    windows[pd.factorize(steps["user"])[0], WINDOW - 1 - back] = steps["location"]

    model, lengths = network(Path(folder), len(locations)), (windows >= 0).sum(axis=1)
    best, chances = np.empty((len(last), 3), np.int64), np.empty((len(last), 3))
    for length in np.unique(lengths):  # a call for each length, so that no time goes on padding
        users = np.flatnonzero(lengths == length)
        for chunk in np.array_split(users, 1 + len(users) // CHUNK):
            probabilities = model.predict(windows[chunk, -length:], batch_size=1024, verbose=0)
            best[chunk] = np.argsort(-probabilities, axis=1)[:, :3]
            chances[chunk] = np.take_along_axis(probabilities, best[chunk], axis=1)
    answers = {
        "user_id": ids[last["user"]].repeat(3),
        "time": (last["step"] + HOUR).to_numpy().repeat(3),
        "rank": np.tile([1, 2, 3], len(last)),
        "location": best.ravel(),
        "probability": chances.ravel(),
    }
    pd.DataFrame(answers).join(locations, on="location").to_parquet(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
