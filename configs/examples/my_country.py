"""A new country, with its own classes. Copy this file anywhere, and set the path and the class map."""

_base_ = '../adapters_bdd2idd.py'

targets = dict(
    _delete_=True,
    my_country=dict(
        path='data/my_country',  # BDD100K, IDD, VOC, COCO or YOLO
        # Each class to detect, and the names in your labels that it is made of. Other names are dropped.
        classes={'car': ['car', 'suv', 'taxi'], 'bus': ['bus', 'minibus'], 'three-wheeler': ['auto rickshaw']},
    ),
)
