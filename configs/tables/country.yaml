# The second paper's baselines and Table 3, the control that forgets, and our adapters.
published: [Paper IDD AP50, Paper BDD AP50]
rows:
  - {config: faster_rcnn_bdd, published: ['', 45.7]}
  - {config: faster_rcnn_idd, published: [31.57]}
  - {config: domain_head_bdd2idd, published: [24.3, 45.7]}
  - {config: unfreeze_rpn_bdd2idd, published: [24.9, 45.0]}
  - {config: unfreeze_rpn_wide_bdd2idd, published: [25.0, 44.7]}
  - {config: unfreeze_rpn_fpn_bdd2idd, published: [25.9, 43.3]}
  - {config: gradual_bdd2idd}
  - {config: finetune_bdd2idd, seeds: 3}
  - {config: adapters_bdd2idd, seeds: 3}
