"""OML as river estimators, for your own data. docs/estimators.md is their manual."""

try:
    import river  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'reference.estimators needs river: run pip install "river>=0.27"',
        name="river",
    ) from error

from reference.estimators.oml import OMLClassifier, OMLRegressor

__all__ = ["OMLClassifier", "OMLRegressor"]
