name: cpc
method: CPC
