import pytest

from rolecast.engine.models.api.concurrency import AdaptiveConcurrency
from rolecast.engine.models.api.protocol import ConfiguredLimits, Traffic

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("concurrency", [1, 10, 100])
def test_configured_concurrency_is_reached_and_never_passed(simulate, concurrency):
    assert simulate(concurrency=concurrency).run(20 * concurrency).peak_in_flight == concurrency


def test_concurrency_rises_while_latency_holds(simulate):
    assert simulate().run(2000).peak_in_flight > 500


def test_a_slow_provider_is_given_hundreds_of_requests_within_six_replies_time(simulate):
    run = simulate(latency=4).run(300, workers=1)
    assert run.accepted[-1].at < 6 * 4


def test_a_slow_reply_does_not_undo_an_increase_that_was_never_tried():
    concurrency = AdaptiveConcurrency(ConfiguredLimits("model", {}, None, 120, hosted=True), now=0)
    concurrency.observe(None, Traffic(latencies=[4] * 8, waited_for_slot=True), now=5)
    concurrency.observe(None, Traffic(latencies=[3, 4, 4, 10]), now=20)
    for tenth in range(1, 20):
        concurrency.observe(None, Traffic(waited_for_slot=True), now=20 + tenth / 10)
    assert concurrency.slots == 32


def test_a_limit_that_arrives_during_an_increase_is_not_passed_when_that_is_undone():
    limits = ConfiguredLimits("model", {}, None, 120, hosted=True)
    concurrency = AdaptiveConcurrency(limits, now=0)
    concurrency.observe(None, Traffic(latencies=[4] * 8, waited_for_slot=True), now=5)
    concurrency.observe(2, Traffic(), now=6)
    concurrency.observe(2, Traffic(latencies=[4] * 8), now=20)
    for tenth in range(1, 20):
        concurrency.observe(2, Traffic(waited_for_slot=True), now=20 + tenth / 10)
    assert concurrency.slots == 2


def test_a_slow_hosted_model_is_not_taken_for_a_queue(simulate):
    assert simulate(latency=5, timeout=12, hosted=True).run(400).peak_in_flight > 60


@pytest.mark.parametrize("latency", [2, 10])
def test_a_server_with_one_slot_is_kept_busy_and_never_times_out(simulate, latency):
    run = simulate(server_slots=1, latency=latency).run(40)
    assert run.timeouts == 0
    assert run.seconds < 40 * latency * 1.2


def test_hung_requests_do_not_use_up_the_slots(simulate):
    run = simulate(hang_rate=0.02, latency=0.01).run(2000)
    assert run.accepted[1999].at < 20


def test_a_dead_workers_slots_pass_to_the_others(simulate):
    run = simulate(concurrency=20)
    run.run(1600, workers=2, events=[(5, lambda: run.kill_worker(0))])
    assert sum(20 <= request.at < 30 for request in run.accepted) > 170
