"""What the asyncio and anyio modules share. Each module imports only those above it.

trio_loop       the few methods of an asyncio loop that the rest needs, on trio
inbox           how the core's thread wakes a loop
pipes           how a pipe attaches to a loop; one file for each platform
subscription    how a loop's tasks sleep until something of the core changes
waiter          the `Waiter` for event loops
transport       a root and its pipes, as an `asyncio.SubprocessTransport`
process         the methods of both modules' process objects
anyio_streams   anyio's byte streams over a transport
"""
