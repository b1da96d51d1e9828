"""What a small run asks of BigQuery. Each job takes about a second, and each query is billed at least 10 MiB."""

import collections


def calls_of(proxy, run):
    """The query jobs that `run` makes by their step, and how many requests it makes, polls apart."""
    proxy.requests.clear()
    earlier = set(proxy.jobs)
    run()
    jobs = collections.Counter(job.step for job in proxy.jobs.values() if job.id not in earlier)
    polls = [request for request in proxy.requests if request.method == "GET" and "/jobs/" in request.path]
    return dict(jobs), len(proxy.requests) - len(polls)


def test_a_later_upsert_makes_few_jobs_and_requests(pipeline, proxy):
    target = pipeline("upsert", {"order_by": "ver"}, primary_key="id", partition_by="day")
    header = "id,day,ver"
    target.run(header, "1,2025-03-01,1")
    assert calls_of(proxy, lambda: target.run(header, "1,2025-03-01,2")) == ({"read": 2, "commit": 1}, 24)
    with_id = calls_of(proxy, lambda: target.run(header, "1,2025-03-01,3", args=("--batch-id", "monday")))
    assert with_id == ({"read": 3, "commit": 1}, 26)
