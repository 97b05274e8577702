# Our night recipe, with each ingredient removed in turn.
baseline: day_longer_bdd
oracle: oracle_bdd
common: [car, person, traffic light, traffic sign]
rows:
  - {config: night_bdd, seeds: 3}
  - {config: night_no_synthesis_bdd}
  - {config: night_synthesis_bdd}
  - {config: night_no_zoom_bdd}
  - {config: night_no_tiles_bdd}
  - {config: night_no_soft_bdd}
  - {config: day_longer_bdd, seeds: 3}
  - {config: oracle_bdd, seeds: 3}
