"""The compiled path for networks in float FinStoch. Only ``flat`` and ``program`` are imported without Numba.

It runs the same plan as box reversal, without making the boxes. ``flat`` lays a model out in arrays,
and ``supports`` finds the outcomes that the evidence leaves. ``schedule`` turns an elimination order into
a ``program`` of pairwise contractions, by way of ``tree`` and ``draft``. ``sweep`` runs it, with the loops
of ``contract`` and ``large``. ``engine`` and ``batch`` are what the rest of the package calls.
"""
