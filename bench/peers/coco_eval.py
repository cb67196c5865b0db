"""Judges a results file with pycocotools, and prints the figures and the time that they took."""

import json
import sys
import time

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

start = time.perf_counter()
truth = COCO(sys.argv[1])
evaluation = COCOeval(truth, truth.loadRes(sys.argv[2]), "bbox")
evaluation.evaluate()
evaluation.accumulate()
evaluation.summarize()
print(json.dumps({"stats": list(evaluation.stats), "ms": 1000 * (time.perf_counter() - start)}))
