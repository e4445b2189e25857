"""`/metrics`, as Prometheus's own parser reads it."""

import json
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families


def test_the_counters_add_up_to_what_replies_reported(serve):
    url = serve().url
    body = json.dumps({"messages": [{"role": "user", "content": "Count."}]}).encode()
    usages = [json.load(urlopen(f"{url}/v1/chat/completions", body))["usage"] for _ in range(2)]
    families = list(text_string_to_metric_families(urlopen(f"{url}/metrics").read().decode()))
    assert {family.type for family in families} == {"counter", "gauge"}
    found = {(it.name, *it.labels.values()): it.value for each in families for it in each.samples}

    cached = usages[1]["prompt_tokens_details"]["cached_tokens"]
    assert found["lodger_prompt_tokens_cached_total",] == cached > 0
    assert found["lodger_prompt_tokens_read_total",] == 2 * usages[0]["prompt_tokens"] - cached
    assert found["lodger_generated_tokens_total",] == 2 * usages[0]["completion_tokens"]
    assert found["lodger_http_responses_total", "/v1/chat/completions", "200"] == 2
