# Every variant in the night paper's Tables 1 to 5, the controls that it lacks, and our recipes.
baseline: day_longer_bdd
oracle: oracle_bdd
common: [car, person, traffic light, traffic sign]
published: [Paper AP, Paper AP50]
rows:
  - {config: day_only_bdd, published: [17.59, 35.66]}
  - {config: night_only_bdd, published: [19.75, 41.39]}
  - {config: fourier_ft_bdd, published: [15.89, 33.19]}
  - {config: cl_cropped_bdd, published: [15.61, 32.76]}
  - {config: cl_full_bdd, published: [16.87, 34.59]}
  - {config: ewc_bdd, published: [17.43, 35.44]}
  - {config: cl_ewc_bdd, published: [18.38, 37.33]}
  - {config: cl_ewc_2w_bdd, seeds: 3, published: [19.57, 39.32]}
  - {config: translated_ft_bdd, train: false, published: [14.95 to 18.55]}
  - {config: enhanced_test_bdd, train: false, published: [12.12 to 12.91]}
  - {config: cl_ewc_2w_no_contrast_bdd}
  - {config: day_longer_bdd, seeds: 3}
  - {config: night_synthesis_bdd}
  - {config: night_bdd, seeds: 3}
  - {config: oracle_bdd, seeds: 3}
