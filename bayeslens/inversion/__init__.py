"""Inference: lenses, the inversion functor, box reversal, models, posteriors and their steps."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, ["approximate", "chunks", "exact_networks", "fitting", "gauss_networks", "laws", "surgery"]
)
