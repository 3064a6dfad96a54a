"""The default cap on what a calibration or a diagnosis spends on a model."""

MAX_COST_USD = 1.0
