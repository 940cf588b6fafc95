"""The files that deploy a fleet agree with the team, the settings and the metrics. No container is started."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from waybill.api.metrics import BACKLOG
from waybill.contracts.limits import STEP_TIMEOUT_SECONDS
from waybill.files import load_team
from waybill.operations.fleet_secrets import MOUNTED_AT, write_secrets
from waybill.operations.measuring import AgentBacklog
from waybill.settings import Settings, variable
from waybill.telemetry.catalog import METRICS

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
AGENTS = load_team(ROOT / "examples/audit/plan.yaml").agents
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
SERVICES = COMPOSE["services"]
RULES = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"][0]["rules"]


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets")
    write_secrets(folder, "default", AGENTS)
    return folder


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def rendered(folder):
    text = subprocess.run(["kubectl", "kustomize", folder], capture_output=True, text=True, check=True).stdout
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.load_all(text, yaml.CSafeLoader)}


def test_every_variable_is_a_setting(secrets):
    files = [
        ROOT / "docker-compose.yml",
        DEPLOY / "Dockerfile",
        *DEPLOY.rglob("*.yaml"),
        secrets / "kustomization.yaml",
    ]
    named = {name for file in files for name in re.findall(r"WAYBILL_\w+", file.read_text())}
    assert named - set(map(variable, Settings.model_fields)) == {"WAYBILL_SECRETS_DIR"}


def test_compose_has_a_worker_for_each_agent():
    workers = {name: each for name, each in SERVICES.items() if each.get("command", [""])[0] == "worker"}
    assert workers.keys() == AGENTS.keys()
    for name, worker in workers.items():
        assert worker["command"][-2:] == ["--agent", name]
        assert not {"ports", "container_name", "hostname"} & worker.keys(), "--scale needs none of these"
        assert not set(worker["networks"]) & set(SERVICES["postgres"]["networks"])


def test_each_service_mounts_only_its_own_secrets(secrets):
    folders = dict(mount.split(":") for mount in SERVICES["secrets"]["volumes"])
    made = {f"{MOUNTED_AT}/{path.parent.relative_to(secrets)}" for path in secrets.glob("*/**/*") if path.is_file()}
    assert set(folders.values()) == made
    for name, service in SERVICES.items():
        if name != "secrets":
            ((volume, place, mode),) = (each.split(":") for each in service["volumes"] if each.split(":")[0] in folders)
            assert (place, mode) == (MOUNTED_AT, "ro")
            assert Path(folders[volume]).name == {"prometheus": "metrics"}.get(name, name)
            assert "healthcheck" in service
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))


def test_prometheus_finds_the_services_and_its_tokens(secrets):
    orchestrator, workers = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    for job, owner in ((orchestrator, "orchestrator"), (workers, "agents/lister")):
        token = secrets / "metrics" / Path(job["authorization"]["credentials_file"]).relative_to(MOUNTED_AT)
        (expected,) = (secrets / owner).glob("*METRICS_TOKEN")
        assert token.read_text() == expected.read_text()
    (lookup,) = workers["dns_sd_configs"]
    assert lookup["names"] == SERVICES["lister"]["networks"]["default"]["aliases"]
    assert SERVICES["lister"]["environment"]["WAYBILL_WORKER_LISTEN"].endswith(f":{lookup['port']}")


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_an_alert_names_real_metrics_and_has_a_test_and_advice(rule):
    grouped = {label for labels in re.findall(r"by \((.*?)\)", rule["expr"]) for label in labels.split(", ")}
    found = re.findall(r"(waybill_\w+)(?:\{(\w+)=)?", rule["expr"])
    assert found
    for name, matched in found:
        assert grouped | {matched} <= {"", "project", *METRICS[name].labels}
    assert f"{rule['alert']} fires" in (DEPLOY / "prometheus/alerts.test.yml").read_text()
    assert f"| `{rule['alert']}` |" in (ROOT / "docs/operations.md").read_text()


@needs("promtool")
def test_the_alerts_fire_when_they_should():
    subprocess.run(["promtool", "test", "rules", "alerts.test.yml"], cwd=DEPLOY / "prometheus", check=True)


def test_kubernetes_has_a_folder_for_each_agent():
    listed = yaml.safe_load((DEPLOY / "kubernetes/kustomization.yaml").read_text())["resources"]
    assert {each for each in listed if each.startswith("agents/")} == {f"agents/{name}" for name in AGENTS}
    for name in AGENTS:
        overlay = yaml.safe_load((DEPLOY / f"kubernetes/agents/{name}/kustomization.yaml").read_text())
        assert (overlay["nameSuffix"], overlay["labels"][0]["pairs"]) == (f"-{name}", {"waybill/agent": name})


def test_scaling_spares_busy_workers():
    scaling, deployment = (
        yaml.safe_load((DEPLOY / f"kubernetes/worker/{name}.yaml").read_text())["spec"]
        for name in ("scaling", "deployment")
    )
    trigger, pod = scaling["triggers"][0]["metadata"], deployment["template"]["spec"]
    assert trigger["url"].endswith(BACKLOG)
    assert trigger["valueLocation"].endswith(".backlog") and "backlog" in AgentBacklog.model_fields
    assert {int(trigger["targetValue"])} == {agent.concurrency for agent in AGENTS.values()}
    assert scaling["advanced"]["horizontalPodAutoscalerConfig"]["behavior"]["scaleDown"] == {"selectPolicy": "Disabled"}
    assert scaling["minReplicaCount"] == 0 and "replicas" not in deployment
    assert pod["terminationGracePeriodSeconds"] > STEP_TIMEOUT_SECONDS
    assert pod["containers"][0]["livenessProbe"]["httpGet"]["path"] == "/healthz"


@needs("kubectl")
def test_kustomize_gives_each_agent_its_own_backlog_and_secret(secrets):
    objects = rendered(DEPLOY / "kubernetes") | rendered(secrets)
    for name in AGENTS:
        scaling = objects["ScaledObject", f"waybill-agent-{name}"]["spec"]
        assert scaling["triggers"][0]["metadata"]["valueLocation"] == f"agents.{name}.backlog"
        assert scaling["triggers"][0]["metadata"]["url"].startswith("http://orchestrator.waybill.svc:7600/")
        pod = objects["Deployment", scaling["scaleTargetRef"]["name"]]["spec"]["template"]["spec"]
        assert pod["containers"][0]["args"][-2:] == ["--agent", name]
        assert pod["volumes"][0]["secret"]["secretName"] == f"waybill-agent-{name}"
    for (kind, _), each in objects.items():
        if kind in ("Deployment", "StatefulSet"):
            assert ("Secret", each["spec"]["template"]["spec"]["volumes"][0]["secret"]["secretName"]) in objects
    (token,) = objects["TriggerAuthentication", "waybill-backlog"]["spec"]["secretTargetRef"]
    assert token["key"] in objects["Secret", token["name"]]["data"]
