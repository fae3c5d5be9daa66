"""Making Ctrl-C, and a request to terminate, wait until a learner is whole again."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

Handler = Callable[[int, FrameType | None], object]


class Held:
    """Inside this block a signal is only noted, in `waiting`. Its handler runs at the end.

    Python runs handlers in the main thread alone, so any other thread has nothing to hold.
    """

    def __init__(self) -> None:
        self.handlers: dict[int, Handler] = {}
        self.waiting: dict[int, FrameType | None] = {}
        self.may_raise = False

    def __enter__(self) -> "Held":
        if threading.current_thread() is threading.main_thread():
            for number in signal.SIGTERM, signal.SIGINT:
                if callable(handler := signal.getsignal(number)):
                    self.handlers[number] = handler
                    signal.signal(number, self)
        return self

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if self.may_raise and self.handlers[number] is signal.default_int_handler:
            raise KeyboardInterrupt
        self.waiting[number] = frame

    def __exit__(self, *exception: object) -> None:
        for number, handler in self.handlers.items():
            if signal.getsignal(number) is self:  # A user's function may have set its own.
                signal.signal(number, handler)
        for number, frame in self.waiting.items():
            self.handlers[number](number, frame)


@contextmanager
def allowed() -> Iterator[None]:
    """Let Ctrl-C into a user's function, which may never return. The caller undoes what it did."""
    held = signal.getsignal(signal.SIGINT)
    if not isinstance(held, Held) or threading.current_thread() is not threading.main_thread():
        yield
        return
    try:
        held.may_raise = True
        yield
    finally:
        held.may_raise = False
