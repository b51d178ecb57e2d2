model:
  kind: dkt_plus
