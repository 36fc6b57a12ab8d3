"""The pyfunc entry of every registered model: a frame of raw records in, a frame of answers out.

It also adapts the two functions with which `mlflow models predict` and `mlflow models serve` read CSV and write JSON.
MLflow has no setting for either, and `tests/api/test_pyfunc.py` tells whether a newer MLflow still fits.
"""

import mlflow
import pandas as pd
from mlflow.pyfunc import scoring_server

import mobility_core

mlflows_read_csv = scoring_server.parse_csv_input
mlflows_write_json = scoring_server.predictions_to_json


def read_csv(csv_input, schema=None):
    """Leave every value as it is written, where MLflow would guess types and read `007` as 7.

    An input schema would stop the guessing too, but it would refuse integer ids and drop each column that it lacks.
    """
    if schema is not None:  # another model's
        return mlflows_read_csv(csv_input, schema)
    return pd.read_csv(csv_input, dtype=str, keep_default_na=False)


def write_json(answers, *arguments, **options):
    """Write `null` for what is missing, where MLflow would write `NaN`, which is not JSON."""
    if isinstance(answers, pd.DataFrame):
        answers = answers.astype(object).where(answers.notna(), None)
    return mlflows_write_json(answers, *arguments, **options)


class BundleModel(mlflow.pyfunc.PythonModel):
    def load_context(self, context):
        self.bundle = mobility_core.load(context.artifacts["bundle"])
        scoring_server.parse_csv_input = read_csv
        scoring_server.predictions_to_json = write_json

    def predict(self, context, model_input: pd.DataFrame, params=None):
        is_frame = hasattr(model_input, "__arrow_c_stream__")
        events = model_input if is_frame else pd.DataFrame(model_input)  # so no request can name a file of the server
        if pair := self.bundle.info["pair"]:
            return mobility_core.translate(self.bundle, events, to_group=pair[1], **(params or {}))
        return mobility_core.score(self.bundle, events, **(params or {}))


mlflow.models.set_model(BundleModel())
