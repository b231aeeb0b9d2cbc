"""How a pipe attaches to an event loop: the contract that each platform's file fills.

`loop` is an asyncio loop of any kind, or a `TrioLoop`. Nothing here waits, so nothing can be
cancelled half way. Closing works after the loop has closed, and then tells no protocol.

`Reader(loop, file, protocol)` and `Writer(loop, file, protocol)` are asyncio's `ReadTransport` and
`WriteTransport`. They take over `file`, one of `Popen`'s unbuffered pipes, and offer it as the
extra "pipe". They do not call `connection_made`. They add:

    start()      Begin to call the protocol. A writer loses its connection once nothing reads it.
    lose(error)  Close, and lose the connection with `error`.
    catch_up()   Readers only. Unless paused, deliver now what has arrived, end of file included.
    finish()     Readers only. Even if paused, deliver all that the pipe holds, then lose the
                 connection as at end of file. Both happen before it returns.
"""

import sys

if sys.platform == "win32":
    from .pipes_windows import Reader, Writer
else:
    from .pipes_unix import Reader, Writer

__all__ = ["Reader", "Writer"]
