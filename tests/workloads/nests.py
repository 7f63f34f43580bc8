"""nests.py: outer() calls leaf() 100 times. It imports only what the smallest Python has."""

import os
import time


def empty():
    pass


def leaf(x):
    return x * x + x


def outer():
    for _ in range(100):
        leaf(3)


if "AWAIT" in os.environ:
    open("started", "w").close()
    while not os.path.exists(os.environ["AWAIT"]):
        time.sleep(0.005)
for _ in range(50):
    empty()
    outer()
