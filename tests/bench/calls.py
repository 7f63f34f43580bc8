"""calls.py WAY [cprofile]: prints ns for a call of leaf(), for other work, or inside work()."""

import json
import re
import sys
import time


def leaf(value):
    return value


def work(times):
    start = time.perf_counter_ns()
    total = 0
    for i in range(300):
        total += i * i
    times.append(time.perf_counter_ns() - start)


def calls(count=1000000):
    start = time.perf_counter_ns()
    for i in range(count):
        leaf(i)
    return (time.perf_counter_ns() - start) / count


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def words(text):
    for word in re.findall(r"\w+", text):
        try:
            yield int(word)
        except ValueError:
            yield len(word)


def rest():
    """Calls, generators, exceptions and C, at its quickest."""
    times = []
    for _ in range(150):
        start = time.perf_counter_ns()
        fibonacci(20)
        sum(words(json.dumps({f"key{i}": [i, "text"] for i in range(500)}, indent=1)))
        times.append(time.perf_counter_ns() - start)
    return leaf(min(times))


def median():
    times = []
    for _ in range(30000):
        work(times)
    return sorted(times)[len(times) // 2]


if sys.argv[2:]:
    import cProfile

    profile = cProfile.Profile()
    profile.enable()
print(globals()[sys.argv[1]]())
