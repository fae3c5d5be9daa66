"""OML as river estimators, for your own data. docs/estimators.md is their manual."""

try:
    import river  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'reference.estimators needs river: run pip install "oml-reference[river]", '
        'or in a checkout pip install -e ".[river]"',
        name="river",
    ) from error

from reference.estimators.oml import OMLClassifier, OMLRegressor

__all__ = ["OMLClassifier", "OMLRegressor"]
