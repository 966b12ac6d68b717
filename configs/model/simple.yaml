name: simple
method: SimPLe
