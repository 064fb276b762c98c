import torch

from rolecast.engine.models.local.cpu import split_linear_layers, usable_cores


def test_splitting_a_layer_over_threads_keeps_its_output(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    layers = torch.nn.Sequential(torch.nn.Linear(8, 6), torch.nn.Linear(6, 5))
    inputs = [torch.randn(2, count, 8) for count in (1, 7, 200)]
    expected = [layers(batch) for batch in inputs]
    split_linear_layers(layers)
    torch.testing.assert_close([layers(batch) for batch in inputs], expected)


def test_only_the_cores_that_a_process_may_run_on_are_counted(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {3, 4}, raising=False)
    assert usable_cores() == 2
