"""scikit-learn's routing of metadata, such as `groups`, to splitters and scorers."""

from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import process_routing


def routed(
    estimator: Any, child: str, method: str, sample_weight: Any, params: dict[str, Any]
) -> dict[str, Any]:
    """Those of `fit`'s arguments that are for `child.method`. Without routing, a scorer gets the weights."""
    weights = {} if sample_weight is None else {"sample_weight": sample_weight}
    if get_config()["enable_metadata_routing"]:
        routes = process_routing(estimator, "fit", **params, **weights)
        return dict(routes[child][method]) if params or weights else {}
    if params:
        raise ValueError(
            f"{type(estimator).__name__}.fit got {', '.join(params)}. That is only supported if "
            "enable_metadata_routing=True, which sklearn.set_config sets."
        )
    return weights if child == "scorer" else {}
