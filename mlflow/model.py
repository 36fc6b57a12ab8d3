"""The pyfunc entry of every registered model: a frame of raw records in, a frame of answers out."""

import mlflow
import pandas as pd
from mlflow.pyfunc import scoring_server

import mobility_core

parse_typed_csv = scoring_server.parse_csv_input


def parse_csv(csv_input, schema=None):
    """Leave every value as it is written, where MLflow would guess types and read `007` as 7.

    An input schema would stop the guessing too, but it would refuse integer ids and drop each column that it lacks.
    """
    if schema is not None:  # another model's
        return parse_typed_csv(csv_input, schema)
    return pd.read_csv(csv_input, dtype=str, keep_default_na=False)


def with_nulls(answers):
    """Types whose missing values MLflow writes as JSON's `null`, and not as `NaN` or `NaT`."""
    nullable = answers.convert_dtypes(convert_integer=False, dtype_backend="pyarrow")
    return nullable.assign(user_id=answers["user_id"], **answers.select_dtypes("Int64"))


class BundleModel(mlflow.pyfunc.PythonModel):
    def load_context(self, context):
        self.bundle = mobility_core.load(context.artifacts["bundle"])
        scoring_server.parse_csv_input = parse_csv  # for `mlflow models predict` and `mlflow models serve`

    def predict(self, context, model_input: pd.DataFrame, params=None):
        is_frame = hasattr(model_input, "__arrow_c_stream__")
        events = model_input if is_frame else pd.DataFrame(model_input)  # so no request can name a file of the server
        if pair := self.bundle.info["pair"]:
            return with_nulls(mobility_core.translate(self.bundle, events, to_group=pair[1], **(params or {})))
        return with_nulls(mobility_core.score(self.bundle, events, **(params or {})))


mlflow.models.set_model(BundleModel())
