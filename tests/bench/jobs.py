"""What jobs cost, on a pair with default timers: [large|stream [SECONDS]]."""
import asyncio
import itertools
import random
import re
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from crowd import ask, epochs
from lab import BUILD, Lab
from nets import whole_fat_tree
from web import serve

LARGE_JOB, CHANGES_EACH_SECOND, QUERIES = 1024, 100, 5000


def scattered_runs(hosts, dice):
    runs = [f"h[{first}-{first + 3}]" for first in range(0, hosts, 4)]
    dice.shuffle(runs)
    return runs


def large(members, hosts, seconds):
    runs = scattered_runs(hosts, random.Random(1))
    for options in ([], ["--partition"]):
        times = []
        for number in range(3):
            chosen = [runs.pop() for _ in range(LARGE_JOB // 4)]
            began, cpu = time.monotonic(), members[0].cpu_seconds()
            members[0].must("job", "start", f"j{number}{len(options)}", *options, *chosen)
            times.append(f"{time.monotonic() - began:.2f} s "
                         f"({members[0].cpu_seconds() - cpu:.2f} s of the master's CPU)")
        print(f"  a start of {LARGE_JOB:,} scattered hosts{', with a partition' * len(options)}:",
              ", ".join(times), flush=True)


async def churn(address, hosts, seconds):
    """Jobs of 4 to 32 hosts start on time, however slow the answers are, and last a second."""
    dice, times, statuses = random.Random(1), [], Counter()
    in_turn = itertools.cycle(scattered_runs(hosts, dice))

    async def change(command, arguments):
        began = time.monotonic()
        status, _, text = await ask(address, "POST", f"/api/{command}", arguments)
        times.append(time.monotonic() - began)
        statuses[f"{status} {text[:80].decode()}" if status != 200 else "200"] += 1

    async def job(number):
        runs = list(itertools.islice(in_turn, dice.choice((1, 2, 4, 8))))
        await change("job-start", {"name": f"j{number}", "hosts": runs,
                                   "partition": number % 2 == 0})
        await asyncio.sleep(1)
        await change("job-end", {"name": f"j{number}"})

    began, jobs = time.monotonic(), []
    for number in range(seconds * CHANGES_EACH_SECOND):
        await asyncio.sleep(began + number / CHANGES_EACH_SECOND - time.monotonic())
        jobs.append(asyncio.create_task(job(number)))
    await asyncio.gather(*jobs)
    return sorted(times), statuses


def stream(members, hosts, seconds):
    master = members[0]
    lid = re.search(r"sm lid (\d+)", master.lab.run("h0", "sminfo").stdout)[1]

    def paths_each_second():
        return int(master.lab.run("h5", BUILD / "bench/ask_paths", lid, hosts, QUERIES).stdout)

    idle = statistics.median(paths_each_second() for _ in range(5))
    cpu = master.cpu_seconds()
    with ThreadPoolExecutor(1) as scheduler:
        work = scheduler.submit(asyncio.run, churn(master.web.address, hosts, seconds))
        busy = [paths_each_second()
                for _ in itertools.takewhile(lambda _: not work.done(), itertools.count())]
    times, statuses = work.result()
    cpu = master.cpu_seconds() - cpu
    print(f"  {CHANGES_EACH_SECOND} starts and as many ends a second, for {seconds} s:",
          ", ".join(f"{count:,} x {code}" for code, count in sorted(statuses.items())))
    print(f"  an answer: median {statistics.median(times) * 1000:.0f} ms,",
          f"longest {times[-1] * 1000:.0f} ms")
    print(f"  SA's paths a second: {idle:,} without jobs; with them,",
          f"median {statistics.median(busy):,.0f} and lowest {min(busy):,}")
    loop = master.status()["loop"]
    print(f"  the master's longest turn: {loop['longest_recent_turn_us'] / 1000:.0f} ms in the",
          f"last minute; {loop['longest_turn_cpu_us'] / 1000:.0f} ms of CPU since it started")
    print(f"  the master's CPU meanwhile, SA's included: {cpu:.1f} s")
    return set(statuses) != {"200"}


failed = False
for measure, radix in ((large, 36), (stream, 20)):
    if sys.argv[1:] and sys.argv[1] != measure.__name__:
        continue
    print(f"{radix ** 3 // 4:,} hosts", flush=True)
    lab = Lab(whole_fat_tree(3, radix))
    try:
        pair = serve(lab, "h0", "h7")
        before = epochs(pair)
        failed |= bool(measure(pair, radix ** 3 // 4, int(sys.argv[2]) if sys.argv[2:] else 30))
        elected = epochs(pair) != before
        print("  there was an election" if elected else "  no election")
        failed |= elected
    finally:
        lab.close()
sys.exit(failed)
