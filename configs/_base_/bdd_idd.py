"""All of BDD100K as the source, and IDD without its high-quality camera as the target."""

source = dict(name='bdd', path='data/bdd100k', bdd=dict(release=None))
targets = dict(idd=dict(path='data/IDD_Detection', idd=dict(cameras='non_hq')))  # val_cameras='all' scores all
train_on = 'source'
score_on = 'source'
