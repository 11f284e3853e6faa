"""What the chart and the sidecar example promise."""

import itertools
import sys
from pathlib import Path

import pytest
import yaml

from tests.deploy import files
from tests.deploy.files import FULL, LEAST, chart, containers, helm, of_kind, output, pods, run

MONITOR = {"podSelector": {"matchLabels": {"app": "monitor"}}}
EVERYTHING = FULL | {
    "tlsSecretName": "tls",
    "imagePullSecrets": [{"name": "pull"}],
    "nodeSelector": {"pool": "egress"},
    "tolerations": [{"key": "egress", "operator": "Exists"}],
    "affinity": {"nodeAffinity": {}},
    "podAnnotations": {"team": "platform"},
    "journal": {"storageClassName": "fast"},
    "extraEnv": [{"name": "EGRESSGATE_SERVER__API_NAMES", "value": "gate.example"}],
    "extraEnvFrom": [{"secretRef": {"name": "providers"}}],
    "extraVolumes": [{"name": "lists", "configMap": {"name": "lists"}}],
    "extraVolumeMounts": [{"name": "lists", "mountPath": "/etc/lists"}],
    "agents": {"namespaces": ["team"], "allowDns": True},
    "allowFrom": {"admin": [MONITOR]},
    "chrome": FULL["chrome"] | {"seccompProfile": "chrome.json"},
}
PORTS = (53, 443, 8080, 8090, 8091, 8092, 9222)


@pytest.fixture(scope="module")
def renderings():
    return {"least": chart(LEAST), "full": chart(FULL), "everything": chart(EVERYTHING)}


def gateway_container(objects):
    return containers(pods(objects)["egressgate"])[0]


def test_helm_finds_no_fault():
    output(helm("lint", "--strict", values=EVERYTHING))


def test_every_object_fits_the_kubernetes_schema(renderings, tmp_path):
    objects = [*itertools.chain(*renderings.values()), *files.sidecar()]
    (tmp_path / "all.yaml").write_text(yaml.safe_dump_all(objects))
    validate = Path(sys.executable).with_name("kubernetes-validate")
    assert output(run(validate, "--strict", tmp_path / "all.yaml")).count("passed") == len(objects)


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        (LEAST | {"replicas": 2}, "replicas above 1 need database.secretName"),
        (FULL | {"workers": 2}, "workers cannot share the listener for Chrome"),
        (LEAST | {"secretName": ""}, "secretName is required"),
        (LEAST | {"image": ""}, "image is required"),
        (LEAST | {"chrome": {"enabled": True}}, "chrome.image is required"),
        (LEAST | {"replica": 2}, "'replica' not allowed"),
        (LEAST | {"dnsPeers": []}, "dnsPeers"),
    ],
)
def test_values_that_cannot_work_are_refused(values, complaint):
    done = helm("template", "egressgate", values=values)
    assert done.returncode != 0
    assert complaint in done.stderr


def test_every_container_is_confined(renderings):
    for objects in (renderings["everything"], files.sidecar()):
        for pod in pods(objects).values():
            spec = pod["spec"]
            assert spec["automountServiceAccountToken"] is False
            assert not spec.keys() & {"hostNetwork", "hostPID", "shareProcessNamespace"}
            for container in containers(pod):
                context = spec["securityContext"] | container["securityContext"]
                assert context["runAsNonRoot"] is context["readOnlyRootFilesystem"] is True
                assert context["allowPrivilegeEscalation"] is False
                assert context["capabilities"] == {"drop": ["ALL"]}
                assert context["seccompProfile"]["type"] != "Unconfined"


def test_no_secret_is_rendered_and_no_service_leaves_the_cluster(renderings):
    objects = renderings["everything"]
    assert of_kind(objects, "Secret", "Ingress") == {}
    assert {each["spec"]["type"] for each in of_kind(objects, "Service").values()} == {"ClusterIP"}


def test_the_journal_is_on_a_volume_of_each_replicas_own(renderings):
    [claim] = of_kind(renderings["full"], "StatefulSet")["egressgate"]["spec"][
        "volumeClaimTemplates"
    ]
    mounts = {each["name"]: each for each in gateway_container(renderings["full"])["volumeMounts"]}
    data = Path(files.image_environment()["EGRESSGATE_SERVER__DATA_DIR"])
    assert data.is_relative_to(mounts[claim["metadata"]["name"]]["mountPath"])


def test_the_operators_choices_win(renderings):
    def values_of(variable, objects):
        env = gateway_container(objects)["env"]
        return [entry["value"] for entry in env if entry["name"] == variable]

    assert values_of("EGRESSGATE_SERVER__API_NAMES", renderings["everything"]) == ["gate.example"]
    assert values_of("EGRESSGATE_SERVER__ADMIN", renderings["full"]) == []
    assert values_of("EGRESSGATE_SERVER__ADMIN", renderings["everything"]) == ["0.0.0.0:8091"]
    own_roles = chart(FULL | {"settings": '[roles]\nsearch = ["brave", "searxng"]'})
    assert values_of("EGRESSGATE_ROLES__SEARCH", own_roles) == []


def test_a_seccomp_profile_turns_chromes_sandbox_on(renderings):
    [chrome] = containers(pods(renderings["everything"])["egressgate-chrome"])
    assert "args" not in chrome
    assert chrome["securityContext"]["seccompProfile"]["localhostProfile"] == "chrome.json"


def connections(objects):
    """Every (from, to, port) that the NetworkPolicies permit, by the rules of Kubernetes."""
    agent = {"egressgate/client-of": "egressgate"}
    places = {
        "agent": ("gate", agent),
        "team agent": ("team", agent),
        "monitor": ("gate", {"app": "monitor"}),
        "dns": ("kube-system", {"k8s-app": "kube-dns"}),
        "web": (None, {}),
    }
    for name, workload in of_kind(objects, "StatefulSet", "Deployment").items():
        labels = workload["spec"]["template"]["metadata"]["labels"]
        for index in map(str, range(workload["spec"].get("replicas", 1))):
            short = name.removeprefix("egressgate-").replace("egressgate", "gateway") + index
            places[short] = ("gate", labels | {"apps.kubernetes.io/pod-index": index})

    def selects(selector, labels):
        assert selector.keys() <= {"matchLabels"}
        return selector.get("matchLabels", {}).items() <= labels.items()

    def is_peer(peer, home, namespace, labels):
        if namespace is None or "ipBlock" in peer:
            return namespace is None and "ipBlock" in peer
        own = {"matchLabels": {"kubernetes.io/metadata.name": home}}
        return selects(
            peer.get("namespaceSelector", own), {"kubernetes.io/metadata.name": namespace}
        ) and selects(peer.get("podSelector", {}), labels)

    def permits(place, direction, other, port):
        home, labels = places[place]
        policies = [
            each["spec"]
            for each in objects
            if each["kind"] == "NetworkPolicy"
            and each["metadata"].get("namespace", "gate") == home
            and selects(each["spec"]["podSelector"], labels)
            and direction in each["spec"]["policyTypes"]
        ]
        rules = [rule for policy in policies for rule in policy.get(direction.lower(), [])]
        return not policies or any(
            (not rule.get("ports") or port in [each["port"] for each in rule["ports"]])
            and (not peers or any(is_peer(peer, home, *places[other]) for peer in peers))
            for rule in rules
            for peers in [rule.get("from") or rule.get("to")]
        )

    return {
        (source, target, port)
        for source, target in itertools.permutations(places, 2)
        for port in PORTS
        if permits(source, "Egress", target, port) and permits(target, "Ingress", source, port)
    }


def reached_by(source, permitted):
    return {(target, port) for each, target, port in permitted if each == source}


def reaching(target, permitted):
    return {(source, port) for source, each, port in permitted if each == target}


GATEWAYS = set(itertools.product(("gateway0", "gateway1"), (8080, 8090)))


def test_the_gateway_is_the_only_way_out_for_agents_and_chrome(renderings):
    permitted = connections(renderings["full"])
    assert reached_by("agent", permitted) == GATEWAYS
    assert reached_by("chrome0", permitted) == {("gateway0", 8092)}
    assert reached_by("chrome1", permitted) == {("gateway1", 8092)}
    assert reached_by("searxng0", permitted) == {("dns", 53), ("web", 443)}
    assert {("dns", 53), ("web", 443)} <= reached_by("gateway0", permitted)


def test_each_listener_is_reached_only_by_those_that_need_it(renderings):
    permitted = connections(renderings["full"])
    assert reaching("chrome1", permitted) == {("gateway1", 9222)}
    assert reaching("searxng0", permitted) == {("gateway0", 8080), ("gateway1", 8080)}
    assert reaching("gateway0", permitted) == {("agent", 8080), ("agent", 8090), ("chrome0", 8092)}


def test_dns_other_namespaces_and_the_admin_listener_open_when_asked(renderings):
    permitted = connections(renderings["everything"])
    assert reached_by("team agent", permitted) == GATEWAYS | {("dns", 53)}
    assert reached_by("chrome0", permitted) == {("gateway0", 8092)}
    assert {each for each in reaching("gateway0", permitted) if each[1] == 8091} == {
        ("monitor", 8091)
    }
