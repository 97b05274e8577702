"""BDD100K by day and by night, with the paper's nine classes."""

source = dict(
    name='day',
    path='data/bdd100k',
    bdd=dict(
        timeofday='day',
        classes=('person', 'rider', 'car', 'truck', 'bus', 'motor', 'bike', 'traffic light', 'traffic sign'),
        release=None,  # '2018' or 'det_20', where the folder holds both
    ),
)
targets = dict(night=dict(path=None, bdd=dict(timeofday='night')))  # no path: in the source's folder
train_on = 'source'  # whose labels: 'source', 'targets', 'all', or a list of names
score_on = 'all'

fourier = dict(betas=(0.01, 0.05), prob=0)  # prob: the share of the detector's own images to restyle
translated = None  # a folder of the source's training images, turned into night by any translator
enhanced = None  # a folder of the target's validation images, brightened by any enhancer
