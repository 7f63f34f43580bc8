"""shop.py MODE: functions with known calls. It is also a Flask application, as shop:serve()."""

import asyncio
import functools
import inspect
import os
import sys
import threading
import time
import traceback


def wrapped(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)

    return wrapper


@wrapped
def price(item):
    return item * 2


def save(item):
    time.sleep(0.1 if item == 99 else 0)


class Cart:
    def checkout(self, item):
        price(item)
        price(item)
        save(item)


def refuse(item):
    if item % 2:
        raise ValueError(item)


def items():
    yield 1
    yield 2


async def deliver():
    await asyncio.sleep(0.001)


def look_around():
    return [f"{f.function}:{f.lineno}" for f in inspect.stack()], sys.getprofile()


def shop():
    for item in range(100):
        Cart().checkout(item)
        try:
            refuse(item)
        except ValueError:
            last = traceback.format_exc()
    print(last, look_around(), list(items()), asyncio.run(deliver()), flush=True)


def everywhere():
    """Once here, in a thread and in a child, and then a module that is loaded late."""
    shop()
    thread = threading.Thread(target=shop)
    thread.start()
    thread.join()
    if not os.fork():
        shop()
        os._exit(0)
    os.wait()
    import colorsys

    colorsys.rgb_to_hsv(1, 0, 0)


def await_file(name):
    while not os.path.exists(name):
        time.sleep(0.005)


def stay():
    shop()
    await_file("stop")


def is_watched():
    monitoring = getattr(sys, "monitoring", None)
    return bool(monitoring and (monitoring.get_tool(3) or monitoring.get_tool(4)))


def spin():
    """Its first thread is never in a system call, or with "joined" always in the same one."""
    open("started", "w").close()
    while not os.path.exists("stop"):
        for item in range(20000):
            price(item)
    strangers = len(os.listdir("/proc/self/task")) - len(sys._current_frames())
    print(is_watched(), strangers, sys.getswitchinterval())


def switch():
    from greenlet import greenlet

    def visit(other, seconds):
        other().switch()
        time.sleep(seconds)

    first = greenlet(lambda: visit(lambda: second, 0.05))
    second = greenlet(lambda: visit(lambda: first, 0))
    first.switch()
    second.switch()


def serve():
    import flask

    application = flask.Flask(__name__)

    @application.route("/buy/<int:item>")
    def buy(item):
        Cart().checkout(item)
        return "thanks\n"

    return application


class Renumbered:
    """sys.monitoring with other numbers for its events, as 3.14 has after 3.13."""

    def __init__(self, real):
        self.real = real
        self.events = type(real.events)(**{k: v << 1 for k, v in vars(real.events).items()})

    def __getattr__(self, name):
        return getattr(self.real, name)

    def set_events(self, tool, events):
        self.real.set_events(tool, events >> 1)

    def set_local_events(self, tool, code, events):
        self.real.set_local_events(tool, code, events >> 1)

    def register_callback(self, tool, event, function):
        self.real.register_callback(tool, event >> 1, function)


if __name__ == "__main__":
    if "RENUMBER" in os.environ:
        sys.monitoring = Renumbered(sys.monitoring)
    if "AWAIT" in os.environ:
        open("started", "w").close()
        await_file(os.environ["AWAIT"])
    if sys.argv[1] == "joined":
        threading.Thread(target=spin).start()
    else:
        globals()[sys.argv[1]]()
