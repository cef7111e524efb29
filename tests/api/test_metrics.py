from app.api.metrics import MAX_PENDING_STAGES, Metrics


def test_stages_without_a_request_are_counted_and_do_not_accumulate():
    metrics = Metrics()
    for _ in range(250):
        metrics.observe_stage("embed", 0.001)
    assert len(metrics._pending_stages) <= MAX_PENDING_STAGES
    assert b'larkface_stage_seconds_count{stage="embed"} 250.0' in metrics.render_text()
