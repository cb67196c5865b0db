"""`s3fs_transfer.py push|pull DIR URL` prints the time and the peak memory of one transfer."""

import json
import os
import resource
import sys
import time

import s3fs

direction, directory, url = sys.argv[1:]
fs = s3fs.S3FileSystem(endpoint_url=os.environ["AWS_ENDPOINT_URL"])
fs.find(f"{url}-warm-up")
start = time.perf_counter()
if direction == "push":
    fs.put(f"{directory}/", f"{url}/", recursive=True)
else:
    fs.get(f"{url}/", f"{directory}/", recursive=True)
ms = (time.perf_counter() - start) * 1000
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(json.dumps({"ms": ms, "peakBytes": peak if sys.platform == "darwin" else peak * 1024}))
