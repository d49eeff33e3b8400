"""Programs whose processes work together through sockets, locks and shared memory."""

import glob
import unittest

from harness import Case

POSTGRES = sorted(glob.glob("/usr/lib/postgresql/*/bin"))

POSTGRES_SESSION = """
initdb --no-sync --auth=trust --username=owner data >/dev/null
echo "unix_socket_directories = '/tmp'" >>data/postgresql.conf
export PGUSER=owner PGDATABASE=postgres
pg_ctl start --silent --pgdata=data --log=log
pgbench --host=/tmp --initialize --init-steps=dtGp --quiet 2>/dev/null
pgbench --host=localhost --client=4 --transactions=25 >/dev/null
pg_ctl restart --silent --pgdata=data --log=log --mode=immediate
psql --host=/tmp -Atc 'select count(*),
    sum(delta) = (select sum(abalance) from pgbench_accounts) from pgbench_history'
pg_ctl stop --silent --pgdata=data
grep -c 'automatic recovery in progress' log
tail -n +2 /proc/sysvipc/shm
"""

SQLITE_WRITERS = """
import os, sqlite3

def connect():
    return sqlite3.connect("test.db", timeout=60, isolation_level=None)

database = connect()
print(database.execute("pragma journal_mode=wal").fetchone()[0])
database.execute("create table counter as select 0 as value")
database.close()
for _ in range(2):
    if os.fork() == 0:
        database = connect()
        database.execute("pragma synchronous=off")
        for _ in range(300):
            database.execute("begin immediate")
            value, = database.execute("select value from counter").fetchone()
            database.execute("update counter set value = ?", (value + 1,))
            database.execute("commit")
        os._exit(0)
print(os.wait()[1], os.wait()[1])
"""
SQLITE_READER = """
import sqlite3
print(*sqlite3.connect("test.db").execute(
    "select * from counter, pragma_integrity_check").fetchone())
"""

MULTIPROCESSING = """
import multiprocessing
from multiprocessing import shared_memory

def count(lock, name):
    memory = shared_memory.SharedMemory(name)
    for _ in range(50):
        with lock:
            memory.buf[0] += 1

def answer(connection):
    connection.send("passed on")

if __name__ == "__main__":
    for method in ("fork", "spawn", "forkserver"):
        context = multiprocessing.get_context(method)
        memory = shared_memory.SharedMemory(create=True, size=1)
        (reader, writer), lock = context.Pipe(), context.Lock()
        workers = [context.Process(target=count, args=(lock, memory.name)) for _ in range(2)]
        for worker in workers:
            worker.start()
        with context.Pool(2) as pool, context.Manager() as manager:
            total = sum(manager.list(pool.map(abs, range(-100, 0))))
            pool.apply(answer, (writer,))
        for worker in workers:
            worker.join()
        print(method, total, memory.buf[0], reader.recv())
        memory.unlink()
"""

ASYNCIO = """
import asyncio

async def shout(reader, writer):
    child = await asyncio.create_subprocess_exec("tr", "a-z", "A-Z", stdin=-1, stdout=-1)
    writer.write((await child.communicate(await reader.read()))[0])
    await writer.drain()
    writer.close()

async def ask(connection):
    reader, writer = await connection
    writer.write(b"quiet" * 200000)
    writer.write_eof()
    return await reader.read() == b"QUIET" * 200000

async def main():
    await asyncio.start_server(shout, "localhost", 8000)
    await asyncio.start_unix_server(shout, "socket")
    print(*await asyncio.gather(ask(asyncio.open_connection("localhost", 8000)),
                                ask(asyncio.open_unix_connection("socket"))))

asyncio.run(main())
"""


class Servers(Case):
    ordinary_user = True

    def python(self, script):
        return self.sandbox("/usr/bin/python3", self.write("script.py", script)).stdout

    @unittest.skipUnless(POSTGRES, "needs PostgreSQL")
    def test_postgresql_serves_clients_and_recovers_from_a_crash(self):
        self.assertEqual(self.shell(f"PATH={POSTGRES[-1]}:$PATH" + POSTGRES_SESSION), "100|t\n1\n")

    def test_sqlite_in_wal_mode_loses_no_update_of_two_processes(self):
        self.assertEqual(self.python(SQLITE_WRITERS), "wal\n0 0\n")
        self.assertEqual(self.sandbox("/usr/bin/python3", "-c", SQLITE_READER).stdout, "600 ok\n")

    def test_multiprocessing_with_each_start_method(self):
        self.assertEqual(self.python(MULTIPROCESSING),
                         "".join(f"{method} 5050 100 passed on\n"
                                 for method in ("fork", "spawn", "forkserver")))

    def test_asyncio_streams_and_subprocesses(self):
        self.assertEqual(self.python(ASYNCIO), "True True\n")
