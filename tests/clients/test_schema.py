import subprocess
import urllib.request

from conftest import TINY, serving
from prometheus_client.openmetrics.parser import text_string_to_metric_families


def test_generated_requests_get_no_5xx_and_answers_that_fit_the_document(tmp_path):
    with serving(tmp_path, "--model", TINY, "--store", "store.db", "--max-tokens", "16") as url:
        checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
        flags = ["--checks", checks, "--max-examples", "40", "--seed", "1", "--request-timeout", "120"]
        run = subprocess.run(
            ["schemathesis", "run", f"{url}/openapi.json", *flags], cwd=tmp_path, capture_output=True, text=True
        )
        assert run.returncode == 0, run.stdout + run.stderr

        families = text_string_to_metric_families(urllib.request.urlopen(f"{url}/metrics").read().decode())
        [requests] = [family.samples for family in families if family.name == "calibrev_requests"]
        answered = {sample.labels["route"] for sample in requests if sample.labels["status"] == "200"}
        assert answered >= {"/v1/revise", "/v1/score", "/v1/calibrate", "/v1/chat/completions", "/v1/completions"}
