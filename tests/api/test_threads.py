import asyncio
import threading
import weakref

from app.api.threads import WorkerThreads
from tests.serving import wait_until


def test_threads_start_on_demand_up_to_the_limit():
    threads, barrier = WorkerThreads("test", 2), threading.Barrier(2, timeout=30)

    def meet_other_thread():
        barrier.wait()
        return threading.get_ident()

    async def submit_calls():
        assert len({await threads.submit_call(threading.get_ident) for _ in range(5)}) == 1
        idents = await asyncio.gather(*(threads.submit_call(meet_other_thread) for _ in range(6)))
        assert len(set(idents)) == 2
        threads.close()

    asyncio.run(submit_calls())


def test_an_idle_thread_does_not_retain_its_last_call():
    threads = WorkerThreads("test", 1)

    async def submit_call():
        body = memoryview(b"body")
        await threads.submit_call(body.tobytes)
        return weakref.ref(body)

    reference = asyncio.run(submit_call())
    wait_until(lambda: reference() is None, timeout_seconds=5)
    threads.close()


def test_close_waits_for_a_call_whose_caller_was_cancelled(caplog):
    threads, results = WorkerThreads("test", 1), []

    async def cancel_call():
        threads.submit_call(lambda: results.append("done")).cancel()
        threads.close()
        assert results == ["done"]
        await asyncio.sleep(0.01)

    asyncio.run(cancel_call())
    assert not caplog.records
