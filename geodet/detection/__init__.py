"""The pipeline: imagery -> chips -> model -> merge -> features."""
