# Our recipe under 2PCNet's protocol. Not run at full scale.
baseline: day_longer_2pcnet
oracle: oracle_2pcnet
common: [car, person, traffic light, traffic sign]
published: [2PCNet AP50]
rows:
  - {config: day_longer_2pcnet}
  - {config: night_2pcnet, published: [46.4]}
  - {config: oracle_2pcnet}
