"""Our recipe for your own detector: give --model, --from, --source and --target."""

_base_ = ['_base_/bdd_day_night.py', '_base_/burn_in.py', '_base_/runtime.py', '_base_/self_training.py']

family = 'own'
model = None  # the detector, its input size and its optimiser come from --model
rate_share = 0.3  # of that optimiser's rate
pipeline = dict(size=(1333, 800), flip=0.5, shift=0)
train_cfg = dict(max_iters=14_000)
schedule = dict(decay=True)
targets = dict(night=dict(sampling=dict(hold_out=0.1)))
