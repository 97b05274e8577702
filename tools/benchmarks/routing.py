"""Time one image at a time through a checkpoint with several domains: with each domain given, and routed."""

import argparse
import statistics
import time

from mmnight.apis import Detector
from mmnight.datasets.images import read_image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('checkpoint')
    parser.add_argument('images', nargs='+')
    args = parser.parse_args()
    routed = Detector(args.checkpoint)
    given = {name: Detector(args.checkpoint, domain=name) for name in routed.domains}
    times: dict[str, list[float]] = dict(given=[], routed=[])
    for image in map(read_image, args.images):
        for name, detector in dict(given=given[routed(image).domain], routed=routed).items():
            detector(image)  # so that both find their weights in the processor's cache
            start = time.perf_counter()
            detector(image)
            times[name].append(1000 * (time.perf_counter() - start))
    plain, with_routing = map(statistics.median, times.values())
    print(f'given: {plain:.1f} ms  routed: {with_routing:.1f} ms  added: {with_routing / plain - 1:.1%}')


if __name__ == '__main__':
    main()
