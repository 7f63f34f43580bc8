"""The part of the agent that is easier in Python. It imports nothing that is not loaded already.

Its globals have no __name__, so no pattern matches these functions.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    # agent.c adds these.
    post: Callable[[int, str], None]
    may_want: Callable[[str], int]
    lacks_match: Callable[[], int]
    describe: Callable[[object, object], None]

OWNER, COMPLETE = 3, 4
DEEPEST = 8


def idle() -> None:
    pass


def call_idle(calls: int) -> None:
    for _ in range(calls):
        idle()


def count(steps: int) -> None:
    pairs = {"sum": 0}
    for i in range(steps):
        pairs["sum"] = (pairs["sum"] + i * 3) % 1000 if i & 1 else i


def own_attributes(value: "Any") -> "dict[str, Any]":
    """Without running any code of a proxy or a lazy module."""
    try:
        getter: "Any" = type if issubclass(type(value), type) else object
        return dict(getter.__getattribute__(value, "__dict__"))
    except Exception:
        return {}


def parts_of(value: "Any") -> "list[Any]":
    """What a class, a descriptor or a decorator's result may hold a function in."""
    kind = type(value)
    if kind is type(idle):
        return [*(value.__closure__ or ()), *value.__dict__.values()]
    if kind.__name__ == "cell":
        try:
            return [value.cell_contents]
        except ValueError:
            return []
    if kind is property:
        return [value.fget, value.fset, value.fdel]
    if kind in (staticmethod, classmethod):
        return [value.__func__]
    if callable(value) or hasattr(kind, "__get__"):
        return list(own_attributes(value).values())
    return []


def describe_values(values: "list[Any]", seen: dict[int, object]) -> None:
    for _ in range(DEEPEST):
        values = [v for v in values if id(v) not in seen]
        seen.update((id(v), v) for v in values)
        for value in values:
            if type(value) is type(idle):
                describe(value.__code__, value.__globals__)
        values = [part for value in values for part in parts_of(value)]


def describe_file(path: str, scope: dict[str, object]) -> None:
    try:
        with open(path, "rb") as file:
            describe(compile(file.read(), path, "exec", dont_inherit=True), scope)
    except (OSError, SyntaxError, ValueError):
        pass


def stem_of(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


def describe_loaded(running: bool) -> None:
    """Names the functions of the modules that were loaded before the agent."""
    seen: dict[int, object] = {}
    for name, module in list(sys.modules.items()):
        scope = own_attributes(module)
        path = scope.get("__file__") or own_attributes(scope.get("__loader__")).get("path")
        names = [name] if type(name) is str else []
        if name == "__main__" and type(path) is str and stem_of(path) not in sys.modules:
            names.append(stem_of(path))
        wanted = any(map(may_want, names))
        if wanted:
            describe_values(list(scope.values()), seen)
        # A decorator may have put a function where nothing leads to it.
        if wanted and lacks_match() and type(path) is str:
            describe_file(path, scope)
        for own in names:
            post(COMPLETE if running and wanted and "__path__" not in scope else OWNER, own)


def describe_folder(folder: str, package: str) -> None:
    posix = sys.modules["posix"]
    try:
        entries = posix.listdir(folder or ".")
    except OSError:
        return
    for entry in entries:
        stem, dot, ending = entry.partition(".")
        name = package[:-1] if stem == "__init__" else package + stem
        path = f"{folder or '.'}/{entry}"
        if not stem.isidentifier() or (dot and ending != "py") or not name:
            continue
        post(OWNER, name)
        if may_want(name) and dot:
            describe_file(path, {"__name__": name})
        elif may_want(name) and package.count(".") < DEEPEST:
            describe_folder(path, name + ".")


def list_path() -> None:
    """Names the functions that could be imported, and imports none."""
    for folder in dict.fromkeys(["", *sys.path]):
        describe_folder(folder, "")


def list_and_exit(event: str, arguments: "tuple[Any, ...]") -> None:
    """An audit hook. By this event the interpreter has its path, and has run nothing."""
    if not event.startswith("cpython.run_"):
        return
    if event == "cpython.run_file":
        describe_file(arguments[0], {"__name__": "__main__", "__file__": arguments[0]})
    list_path()
    sys.modules["posix"]._exit(0)


def prepare(running: bool, only_lists: bool) -> None:
    describe_loaded(running)
    if only_lists and running:
        list_path()
    elif only_lists:
        sys.addaudithook(list_and_exit)
