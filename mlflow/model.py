"""The pyfunc entry of every registered model: a frame of raw records in, a frame of answers out."""

import mlflow
import pandas as pd

import mobility_core


class BundleModel(mlflow.pyfunc.PythonModel):
    def load_context(self, context):
        self.bundle = mobility_core.load(context.artifacts["bundle"])

    def predict(self, context, model_input: pd.DataFrame, params=None):
        if pair := self.bundle.info["pair"]:
            return mobility_core.translate(self.bundle, model_input, to_group=pair[1], **(params or {}))
        return mobility_core.score(self.bundle, model_input, **(params or {}))


mlflow.models.set_model(BundleModel())
