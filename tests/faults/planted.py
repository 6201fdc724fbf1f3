"""`tamis` with a bug planted in it, which the harness must catch: a write is acknowledged before replicas have it."""

from contextvars import ContextVar

from tamis.cli import main
from tamis.cluster.replication.primary import Primary

is_writing = ContextVar("is_writing", default=False)  # reads and refreshes still wait as they should
begin_write, await_replicas = Primary.begin_write, Primary.await_replicas


async def begin_hasty_write(primary, request):
    await begin_write(primary, request)
    is_writing.set(True)


async def await_replicas_unless_writing(primary, *arguments, **options):
    if not is_writing.get():
        await await_replicas(primary, *arguments, **options)
    is_writing.set(False)


Primary.begin_write, Primary.await_replicas = begin_hasty_write, await_replicas_unless_writing
main()
