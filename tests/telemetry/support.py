from prometheus_client.parser import text_string_to_metric_families


def samples(response):
    """By name, project, and the values of the other labels in the order of their names."""
    assert response.status_code == 200, response.text
    found = {}
    for family in text_string_to_metric_families(response.text):
        for name, labels, value, *_ in family.samples:
            key = (name.removeprefix("waybill_"), labels.pop("project", None), *(labels[it] for it in sorted(labels)))
            assert key not in found
            found[key] = value
    return found
