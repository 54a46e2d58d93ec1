"""A trained run as an MLflow model. MLflow stores this file as it is, so nothing is pickled. See docs/production.md."""

import mlflow

import textcat_spark


class TextClassifier(mlflow.pyfunc.PythonModel):
    def load_context(self, context):
        self.model = textcat_spark.load_model(context.artifacts["model"])

    def predict(self, context, model_input: list[str], params=None):
        return self.model.predict(model_input)


mlflow.models.set_model(TextClassifier())
