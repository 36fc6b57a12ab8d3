"""What a network has learned about each location."""

import pandas as pd

from mobility_core.api.loading import ModelLike, load
from mobility_core.api.training import Fitted
from mobility_core.errors import SettingsError


def embeddings(model: ModelLike) -> pd.DataFrame:
    """`location, name, lat, lon`, and each location's vector in the columns `dim_0`, `dim_1` and so on."""
    if isinstance(model, Fitted):  # it may be one that cannot be packed
        saved = model.saved
        names = model.data.dataset.locations["name"].tolist()
    else:
        bundle = load(model)
        saved = bundle.saved
        names = bundle.location_names
    vectors = saved.model.location_vectors()
    if vectors is None:
        raise SettingsError(f"{saved.name} learns no vectors of locations. The networks lstm, encdec and journey do.")
    domain = saved.domain
    locations = pd.DataFrame({"location": range(domain.size), "name": names, "lat": domain.lat, "lon": domain.lon})
    return locations.join(pd.DataFrame(vectors).add_prefix("dim_"))
